// Calls that met a token limit.
import { readError } from "../../../formats/provider-error.ts";
import type { Reply } from "../../../formats/types.ts";
import { contextSizeOf } from "../../../formats/usage.ts";
import { formatNumber } from "../../../numbers.ts";
import { clip, excerpt } from "../../../text.ts";
import { type Context, isInstruction, sumTokens } from "../../context/context.ts";
import { newestInput, proseOf } from "../../context/turns.ts";
import type { Ending } from "../../summary/step-state.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

/** The provider's words, if it refused the input as too long. A call made without `fetch` has only its error's text. */
export function overflowOf(reply: Reply | undefined, ending: Ending | undefined): string | undefined {
  const error =
    reply?.error ?? (ending?.error === undefined ? undefined : readError({ error: ending.error }, ending.status));
  return error?.overflow ? error.message : undefined;
}

const ASKS_FOR_REST = /\b(continue|resume|go on|cut off|left off|truncated)\b|继续/i;
const LONGEST_ASKING = 500;

/** Whether the step has the model finish its parent's reply: it ends in that reply, or in a request for the rest. */
export function finishesReply({ context, account, reply }: Omit<StepFacts, "summary">): boolean {
  if (!context || !account.reply?.turn.length || !reply || reply.cutOff || reply.error) return false;
  return newestInput(context.blocks).every(
    ({ role, text }) => role === "user" && text.length <= LONGEST_ASKING && ASKS_FOR_REST.test(text),
  );
}

/** Nobody expects a sentence within this many tokens. */
const LABEL_LIMIT = 10;
/** A limit up to this is seldom an accident, though 16 is the default of some servers. */
const TINY_LIMIT = 20;
/** Up to this, a limit leaves room for a verdict that the prompt asks for, and cuts off the reasons that follow it. */
const VERDICT_LIMIT = 64;
const ASKS_FOR_LABEL =
  /\b(classif(y|ier)|categori[sz]e|verdict|yes\W{1,3}(or\W{1,2})?no|true\W{1,3}(or\W{1,2})?false|(one|single)[ -](word|letter|digit|label|number)|only (with )?(the|a) (label|category|letter|number|score))\b/i;

/** A program that wants only a reply's first words sets a limit that is meant to be reached. */
function judgeSmallLimit(
  context: Context,
  reply: Reply,
): Pick<Observation, "severity" | "harmlessBecause"> | undefined {
  const limit = context.maxOutputTokens ?? Infinity;
  const last = reply.blocks.at(-1);
  // A reply with no text has no label, and neither a call nor JSON can be read when it breaks off.
  if (limit > VERDICT_LIMIT || last?.kind !== "text" || /^\s*($|[[{]|```|<think>)/.test(last.text)) return undefined;
  const prompt = proseOf([...context.blocks.filter(isInstruction), ...newestInput(context.blocks)]);
  if (limit <= LABEL_LIMIT || ASKS_FOR_LABEL.test(prompt)) {
    return { severity: "info", harmlessBecause: "So small a limit looks meant, to get only a label or a verdict." };
  }
  return limit <= TINY_LIMIT ? { severity: "low" } : undefined;
}

export const tokenLimits: Detector = ({ summary, context, reply, ending }) => {
  const common = { severity: "high", byteDelta: 0 } as const;
  const refusal = overflowOf(reply, ending);
  if (refusal !== undefined) {
    const evidence = {
      tokens: context && sumTokens(context.blocks),
      after: clip(refusal, 2 * SNIPPET_LENGTH),
    };
    return [
      {
        ...common,
        cause: "input_limit",
        detail: "The provider refused the input as too long.",
        evidence,
        ifRecovered: "low",
      },
    ];
  }

  const limit = context?.maxOutputTokens;
  // A limit of 0 or 1 warms a cache or asks for a single label, and is meant to be reached.
  if (!reply || (limit !== undefined && limit <= 1)) return [];
  const used = reply.usage.completion;
  const reachedLimit = reply.stopReason === undefined && limit !== undefined && (used ?? 0) >= limit;
  if (!reply.cutOff && !reachedLimit) return [];
  const last = reply.blocks.at(-1);
  const ofSmallLimit = context && judgeSmallLimit(context, reply);
  const where =
    last?.kind === "tool_call" ? ", inside a tool call" : last?.kind === "text" ? "" : ", before any answer";
  return [
    {
      ...common,
      cause: "output_limit",
      retryKey: summary.lastKey,
      ...(ofSmallLimit ?? { ifFinished: "low" }),
      detail: `The output was cut at ${limit === undefined ? "the model's token limit" : `its limit of ${formatNumber(limit)} tokens`}${where}.`,
      evidence: {
        path: "response",
        tokens: used ?? undefined,
        after: last && excerpt(last.text, last.text.length - SNIPPET_LENGTH, SNIPPET_LENGTH + 1),
      },
    },
  ];
};

export const contextPressure: Detector = ({ summary: { usage, window, state }, context }) => {
  const tokens = contextSizeOf(usage) ?? (context && sumTokens(context.blocks));
  // A call that passed the window and was answered had a larger one, or its count adds up several passes.
  if (!tokens || !window || state === "error" || tokens < 0.8 * window || tokens > window) return [];
  const share = `${usage.prompt === null ? "an estimated " : ""}${Math.floor((100 * tokens) / window)}%`;
  return [
    {
      cause: "nearly_full",
      severity: tokens >= 0.95 * window ? "medium" : "low",
      detail: `The input fills ${share} of the model's window of ${formatNumber(window)} tokens.`,
      byteDelta: 0,
      evidence: { tokens },
    },
  ];
};

// Faults in how the parent's reply comes back as history: not at all, changed, or without its reasoning.
import { byteLength, clip } from "../../../text.ts";
import { alteredArgumentOf, type TextChange, textChangeOf, usesArguments } from "../../account/replay.ts";
import type { ReplyAccount } from "../../account/reply.ts";
import { type Context, type ContextBlock, sumBytes, sumTokens } from "../../context/context.ts";
import { isAssistant, isTelling, isUserText, newestInput, proseOf, TELLING_BYTES } from "../../context/turns.ts";
import type { Parent } from "../../lineage/parent.ts";
import { isHandoff } from "../../lineage/relation.ts";
import { shortName } from "../../text/short-name.ts";
import { contrast, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";
import { snippetOf } from "./describe-loss.ts";

/** What the detectors here have in common: a reply that the request was expected to hold. */
interface Replay extends StepFacts {
  context: Context;
  parent: Parent;
  replayed: ReplyAccount;
}

function unsavedText({ parent, replayed, context, account }: Replay): Observation[] {
  const text = proseOf(replayed.given).trim();
  const isMissing = replayed.turn.length === 0 && !replayed.quotedIn && replayed.calls.length === 0;
  // A request with no new question asks the same again in other words, and rightly leaves the old answer out.
  const isAskedOn = context.blocks.some((block, index) => account.origins[index] === "new" && isUserText(block));
  if (!isMissing || !isAskedOn || byteLength(text) < TELLING_BYTES || parent.compaction) return [];
  const isHabit = parent.summary.observations?.some(({ cause }) => cause === "reply_not_saved");
  return [
    {
      cause: "reply_not_saved",
      severity: isHabit ? "high" : "medium",
      detail: `The reply of step ${parent.index} is not in the request, so the model does not know what it answered.`,
      byteDelta: -byteLength(text),
      evidence: {
        compared_with_step: parent.index,
        tokens: sumTokens(replayed.given),
        before: clip(text, SNIPPET_LENGTH),
      },
    },
  ];
}

const HOW_CHANGED: Record<TextChange, string> = {
  added_to: "with text that the model did not write",
  cut: "cut short",
  rewritten: "in other words than the model's",
};

function alteredText({ parent, replayed, context, replyBlocks }: Replay): Observation[] {
  const given = proseOf(replayed.given);
  const { quotedIn } = replayed;
  const common = { cause: "altered_reply", byteDelta: 0 } as const;
  if (quotedIn?.text.trim() === given.trim() && isTelling(quotedIn) && !parent.compaction) {
    const detail = `The reply of step ${parent.index} is sent back as the ${quotedIn.role}'s words, and not as the model's own.`;
    const evidence = { path: quotedIn.path, compared_with_step: parent.index, after: snippetOf(quotedIn) };
    return [{ ...common, subject: "role", severity: "medium", detail, evidence }];
  }

  // A turn that is there twice is another finding.
  const turn = [
    ...new Map(replayed.turn.map((index) => [context.blocks[index]!.key, context.blocks[index]!])).values(),
  ];
  const shown = turn.find((block) => block.kind === "text");
  const givenKeys = new Set(replayed.given.map(({ key }) => key));
  // Of several choices, one is kept. After a prefilled start, the reply is joined to that start.
  const isIntact = turn.every((block) => block.kind !== "text" || givenKeys.has(block.key));
  if (!shown || isIntact || isAssistant(parent.context.blocks.at(-1))) return [];
  const now = proseOf(turn);
  const change = textChangeOf(given, now);
  // The words that come with a call are an aside, which many programs drop or write anew.
  if (!change || (change === "rewritten" && replayed.calls.length > 0)) return [];
  const [prefix = "", suffix = ""] = change === "added_to" ? now.split(given).map((part) => part.trim()) : [];
  const newReply = proseOf(replyBlocks).trim();
  const isCopied = (prefix !== "" && newReply.startsWith(prefix)) || (suffix !== "" && newReply.endsWith(suffix));
  // Healthy programs close a reply with their own notes, such as a stop sequence or the call that they made of it.
  const isOnlyClosed = prefix === "" && suffix !== "" && now.startsWith(given);
  const ofAddition = isOnlyClosed ? "info" : "low";
  return [
    {
      ...common,
      severity: change === "added_to" && !isCopied ? ofAddition : "medium",
      harmlessBecause: "It only follows the reply, and the model has not copied it.",
      detail: `The reply of step ${parent.index} is sent back ${HOW_CHANGED[change]}.${isCopied ? " The model has begun to copy that text." : ""}`,
      byteDelta: byteLength(now) - byteLength(given),
      evidence: { path: shown.path, compared_with_step: parent.index, ...contrast(given, now) },
    },
  ];
}

function alteredArguments({ parent, replayed, context }: Replay): Observation[] {
  const text = proseOf(replayed.turn.map((index) => context.blocks[index]!));
  const addedText = text === proseOf(replayed.given) ? "" : text;
  return replayed.calls.flatMap((call): Observation[] => {
    const altered = alteredArgumentOf(call, addedText);
    if (!altered || !call.now) return [];
    const { before, after } = contrast(altered.was, altered.now);
    return [
      {
        cause: "altered_arguments",
        severity: "medium",
        detail: `A call that step ${parent.index} made is sent back with another value than the model gave it.`,
        byteDelta: call.now.bytes - call.was.bytes,
        evidence: {
          path: call.now.path,
          compared_with_step: parent.index,
          tool: shortName(call.was.name),
          before,
          after,
        },
      },
    ];
  });
}

const ABOUT_REASONING = /reasoning|thinking|thought|signature/i;

/** Providers want reasoning back while the calls that it led to are being answered. After that it may go. */
function lostReasoning({ parent, replayed, context, summary, reply }: Replay): Observation[] {
  const call = replayed.calls.find(({ now }) => now)?.now;
  const isInLoop =
    call !== undefined && context.blocks.at(-1)?.role === "tool" && !newestInput(context.blocks).some(isUserText);
  // One model cannot read another's reasoning.
  if (!isInLoop || context.model !== parent.context.model || isHandoff(parent)) return [];
  // Plain reasoning text is optional, except to a provider that refuses the request without it.
  const isRefused = summary.status === 400 && ABOUT_REASONING.test(reply?.error?.message ?? "");
  const isWanted = (block: ContextBlock): boolean =>
    block.isSigned === true || (block.kind === "reasoning" && isRefused);
  const given = replayed.given.filter(isWanted);
  const turn = [...replayed.turn.map((index) => context.blocks[index]!), call];
  const [first] = given;
  if (!first || turn.some((block) => isWanted(block) || block.refersTo !== undefined)) return [];
  const isSignature = first.kind !== "reasoning" || turn.some((block) => block.kind === "reasoning");
  return [
    {
      cause: "lost_reasoning",
      severity: isRefused ? "high" : "medium",
      detail: `The ${isSignature ? "signature" : "reasoning"} that step ${parent.index} returned with its call is not sent back, though the tool loop goes on.`,
      byteDelta: isSignature ? 0 : -sumBytes(given),
      evidence: { path: call.path, compared_with_step: parent.index, tool: shortName(call.name) },
    },
  ];
}

/** Calls of which the request shows nothing. One that was run, or whose result is there, is another finding. */
function droppedCalls({ parent, replayed, context, account, records }: Replay): Observation[] {
  const offersTools = context.blocks.some((block) => block.kind === "tool_schema");
  if (!offersTools || parent.compaction || isHandoff(parent)) return [];
  const entering = account.entering.map((index) => context.blocks[index]!);
  const newText = proseOf(entering);
  const leavesTrace = (call: ContextBlock): boolean =>
    records.some(({ name, timing }) => name === call.name && timing === "due") ||
    entering.some(({ callId }) => Boolean(callId) && callId === call.callId) ||
    newText.includes(call.name ?? "") ||
    usesArguments(call, newText);
  // An answer that was given as a call's arguments is kept as text.
  const isKeptAsText =
    proseOf(replayed.given) === "" && replayed.turn.some((index) => context.blocks[index]!.kind === "text");
  const dropped = isKeptAsText ? [] : replayed.calls.filter(({ was, now }) => !now && !leavesTrace(was));
  return dropped.map(({ was }) => ({
    cause: "call_dropped",
    severity: "medium",
    detail: `Step ${parent.index} called a tool, and the run goes on with neither that call nor a result.`,
    byteDelta: -was.bytes,
    evidence: { compared_with_step: parent.index, tool: shortName(was.name), before: snippetOf(was) },
  }));
}

export const replayedReply: Detector = (facts) => {
  const { context, parent, account, summary } = facts;
  if (!context || !parent || !account.reply) return [];
  const replay = { ...facts, context, parent, replayed: account.reply };
  // A redaction hook can treat a reply and its copy in a request differently.
  const isRedacted = summary.redacted ?? parent.summary.redacted;
  const changes = isRedacted || parent.compaction ? [] : [...alteredText(replay), ...alteredArguments(replay)];
  return [...unsavedText(replay), ...changes, ...lostReasoning(replay), ...droppedCalls(replay)];
};

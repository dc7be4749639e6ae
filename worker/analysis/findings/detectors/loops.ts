// An agent that makes the same calls and gets the same results, turn after turn, and agents that do so with each other.
import { clip, sha256 } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { commandBefore, isProgramAnswer } from "../../context/program-text.ts";
import { isTelling, isUserText } from "../../context/turns.ts";
import { endsInNote } from "../../diff/align.ts";
import { isSameConversation } from "../../lineage/relation.ts";
import { mentionsFailure } from "../../text/failure.ts";
import { namesHandoff, namesWait } from "../../text/tool-names.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

const ROUNDS = 3;
/** Calls that alternate can be polling by design, so a cycle takes one more round to raise an alarm. */
const CYCLE_ROUNDS = 4;
const LONGEST_CYCLE = 3;
const REMEMBERED_TURNS = CYCLE_ROUNDS * LONGEST_CYCLE;

const UNFINISHED = String.raw`(?:running|pending|queued|in[ _-]?progress|processing|waiting|building|starting|provisioning|deploying|not (?:yet )?(?:ready|done|finished|complete)|(?:done|ready|finished|completed?)"?: ?false)`;
const SAYS_UNFINISHED = new RegExp(String.raw`\b${UNFINISHED}\b`, "i");
const STATUS_UNFINISHED = new RegExp(String.raw`\b(?:status|state|phase)\W{1,5}${UNFINISHED}\b`, "i");
/** In a longer result such a word is content, unless it is the value of a status. */
const LONGEST_STATUS = 120;

/** Whether a result says that what the model waits for has not happened yet, so that asking again is right. */
function isUnfinished({ name, text, isError }: ContextBlock): boolean {
  if (isError || /^\W{0,4}error/i.test(text)) return false;
  return namesWait(name) || (text.length <= LONGEST_STATUS ? SAYS_UNFINISHED : STATUS_UNFINISHED).test(text);
}

/** Whether a user's message is another agent's reply. */
const isFromAgent = (block: ContextBlock | undefined, { history }: Pick<StepFacts, "history">): boolean =>
  block !== undefined && isUserText(block) && isTelling(block) && history.wasReplyInOtherRole(block);

const LONGEST_ERROR = 600;
/** A time of day, a UUID, or the value of a field such as `request_id`. */
const STAMP = /\d\d:\d\d:[\d.]+|[\da-f]{8}-[\da-f-]{27}|(?:request|trace|correlation)[ _-]?id\W{1,4}[\w-]+/gi;

/** What is compared of a result. The same error often comes with a new time or request id. */
const outcomeOf = ({ key, text }: ContextBlock): string =>
  text.length <= LONGEST_ERROR && mentionsFailure(text) ? text.replaceAll(STAMP, "") : key;

/** A shorter note at the end of a request is a clock or a reminder. A longer one is state, such as the current page. */
const LONGEST_REMINDER = 200;

/** Names the latest turns of tool use, oldest first. Anything that a person says starts the list again. */
export function recentTurns({ context, parent, account, joins, history }: Omit<StepFacts, "summary">): string[] {
  const blocks = context?.blocks ?? [];
  let turns = parent && isSameConversation(parent) ? [...(parent.summary.turns ?? [])] : [];
  let open: string[] = [];
  const close = (): void => {
    if (open.length > 0) turns.push(sha256(open.sort().join()).slice(0, 8));
    open = [];
  };
  // Calls that the provider holds are known from the reply that made them.
  const heldCalls = parent?.summary.replyKeys?.filter((key) => key.includes("tool_call")).join() ?? "";
  for (const at of account.entering) {
    const block = blocks[at]!;
    const record = block.kind === "text" ? joins.find((join) => join.block === at)?.record : undefined;
    const isNote = at === blocks.length - 1 && endsInNote(blocks);
    // Agents that pass the work back and forth word their reason anew each time.
    const call = namesHandoff(block.name) ? block.name : (blocks[block.call ?? -1]?.key ?? heldCalls);
    if (block.kind === "tool_result") open.push(call + outcomeOf(block));
    else if (record) open.push(JSON.stringify([record.name, record.args, block.key]));
    else if (block.role === "assistant") close();
    else if (isFromAgent(block, { history }) || isProgramAnswer(blocks, at))
      open.push(`${blocks[at - 1]?.key} ${block.key}`);
    else if (block.role === "user" && !isNote) [turns, open] = [[], []];
    else if (block.role === "user" && block.bytes > LONGEST_REMINDER) open.push(block.key);
  }
  close();
  return turns.slice(-REMEMBERED_TURNS);
}

/** What kind of repetition it is, by the results that repeat. Undefined if it is no fault, or not yet. */
function describeRepeats(
  results: ContextBlock[],
  period: number,
  isEndless: boolean,
): Pick<Observation, "cause" | "detail"> | undefined {
  if (results.every(({ name }) => namesHandoff(name))) {
    return {
      cause: "agents_loop",
      detail: `Agents handed the work to each other in the same way ${ROUNDS} times in a row.`,
    };
  }
  if (results.some(isUnfinished)) {
    const detail = `The model has polled for ${REMEMBERED_TURNS} turns in a row, and the answer has not changed.`;
    return isEndless ? { cause: "endless_polling", detail } : undefined;
  }
  const calls = period === 1 ? "call" : `cycle of ${period} calls`;
  return {
    cause: "loop",
    detail: `The model made the same ${calls} ${ROUNDS} times in a row, and got the same result each time.`,
  };
}

const SAME_EXCHANGE = {
  cause: "agents_loop",
  detail: `Agents exchanged the same messages ${ROUNDS} times in a row.`,
} as const;

export const repeatedCalls: Detector = (facts) => {
  const { summary, context, newResults, joins } = facts;
  const { turns = [], redacted } = summary;
  const repeats = (length: number, rounds: number): boolean =>
    turns.length >= rounds * length &&
    turns.slice(-rounds * length).every((turn, at, run) => turn === run[at % length]);
  const period = [1, 2, LONGEST_CYCLE].find((length) => repeats(length, ROUNDS));
  if (!context || !period) return [];
  const { blocks } = context;
  const last = blocks.length - 1;
  const resultAt = newResults.at(-1) ?? joins.at(-1)?.block ?? (isProgramAnswer(blocks, last) ? last : -1);
  const result = blocks[resultAt];
  const repeated = result ?? blocks.slice(-1).find((block) => isFromAgent(block, facts));
  if (!repeated) return [];

  const inCycle = blocks.filter((block) => block.kind === "tool_result").slice(-period * (newResults.length || 1));
  const isEndless = repeats(period, REMEMBERED_TURNS / period);
  const kind = result ? describeRepeats([result, ...inCycle], period, isEndless) : SAME_EXCHANGE;
  if (!kind) return [];
  const isSure = !redacted && (period === 1 || repeats(period, CYCLE_ROUNDS));
  const harm = kind.cause === "endless_polling" ? "low" : "medium";
  const call = blocks[repeated.call ?? -1] ?? commandBefore(blocks, resultAt);
  const tool = repeated.name ?? joins.at(-1)?.record.name;
  return [
    {
      ...kind,
      severity: isSure ? harm : "info",
      harmlessBecause: redacted && "Redaction may have made different calls look alike.",
      byteDelta: 0,
      evidence: {
        path: (call ?? repeated).path,
        tool: tool && clip(tool, SNIPPET_LENGTH),
        tokens: repeated.tokens ?? undefined,
        before: call && clip(call.text, SNIPPET_LENGTH),
        after: clip(repeated.text, SNIPPET_LENGTH),
      },
    },
  ];
};

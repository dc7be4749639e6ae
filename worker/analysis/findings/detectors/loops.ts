// An agent that makes the same calls and gets the same results, turn after turn.
import { clip, sha256 } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { endsInNote } from "../../diff/align.ts";
import { isSameConversation } from "../../lineage/relation.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

const ROUNDS = 3;
/** Calls that alternate can be polling by design, so a cycle takes one more round to raise an alarm. */
const CYCLE_ROUNDS = 4;
const LONGEST_CYCLE = 3;

/** Names the latest turns of tool use, oldest first. Anything that a user says starts the list again. */
export function recentTurns({ context, parent, account, joins }: Omit<StepFacts, "summary">): string[] {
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
    if (block.kind === "tool_result") open.push((blocks[block.call ?? -1]?.key ?? heldCalls) + block.key);
    else if (record) open.push(JSON.stringify([record.name, record.args, block.key]));
    else if (block.role === "assistant") close();
    else if (block.role === "user" && !(at === blocks.length - 1 && endsInNote(blocks))) [turns, open] = [[], []];
  }
  close();
  return turns.slice(-CYCLE_ROUNDS * LONGEST_CYCLE);
}

export const repeatedCalls: Detector = ({ summary: { turns = [], redacted }, context, newResults, joins }) => {
  const result: ContextBlock | undefined = context?.blocks[newResults.at(-1) ?? joins.at(-1)?.block ?? -1];
  const repeats = (length: number, rounds: number): boolean =>
    turns.length >= rounds * length &&
    turns.slice(-rounds * length).every((turn, at, run) => turn === run[at % length]);
  const period = [1, 2, LONGEST_CYCLE].find((length) => repeats(length, ROUNDS));
  if (!result || !period) return [];
  const call = context?.blocks[result.call ?? -1];
  const tool = result.name ?? joins.at(-1)?.record.name;
  return [
    {
      cause: "loop",
      severity: !redacted && (period === 1 || repeats(period, CYCLE_ROUNDS)) ? "medium" : "info",
      harmlessBecause: redacted && "Redaction may have made different calls look alike.",
      detail: `The model made the same ${period === 1 ? "call" : `cycle of ${period} calls`} ${ROUNDS} times in a row, and got the same result each time.`,
      byteDelta: 0,
      evidence: {
        path: (call ?? result).path,
        tool: tool && clip(tool, SNIPPET_LENGTH),
        tokens: result.tokens ?? undefined,
        before: call && clip(call.text, SNIPPET_LENGTH),
        after: clip(result.text, SNIPPET_LENGTH),
      },
    },
  ];
};

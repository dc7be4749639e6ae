// What one more recorded tool call without a time can change. Such a call is offered to every step, so it is not its time
// that limits its reach, but what tool-join.ts could do with it. So this has to follow that file's rules.
import type { ContextBlock } from "../context/context.ts";
import { type LoadedCall, MAX_UNTIMED } from "../tools/recorded-calls.ts";
import { Comparable, isRecognisable } from "../tools/result-match.ts";
import { type Join, RESULTS_PER_RECORD, sameArguments, type ToolRecord } from "../tools/tool-join.ts";

/** A step with more results than this is not searched for a record that one of them may be waiting for. */
const MAX_RESULTS_SEARCHED = 64;

const hasCallId = (call: LoadedCall, block: ContextBlock): boolean =>
  Boolean(block.callId) && call.callId === block.callId;

const hasNameAndArguments = (call: LoadedCall, block: ContextBlock, blocks: ContextBlock[]): boolean =>
  call.name === block.name && sameArguments(call, blocks[block.call ?? -1]) !== undefined;

/** Whether the call could be joined to the block, or change the verdict on it. `shown` is the block's text. */
export function mayBearOn(call: LoadedCall, block: ContextBlock, shown: Comparable, blocks: ContextBlock[]): boolean {
  const { result } = call;
  if (block.kind === "tool_result") {
    if (hasCallId(call, block) || hasNameAndArguments(call, block, blocks)) return true;
    if (!result) return false;
    // The result of another tool can only show that the two were swapped.
    return call.name === block.name ? isRecognisable(result, shown) : result.squashed === shown.squashed;
  }
  const isMessage = block.kind === "text" && block.role !== "assistant";
  return isMessage && result?.saysNothing === false && isRecognisable(result, shown);
}

/** Whether a join rests only on records that a later call without a time cannot push out of those considered. */
function isFirm({ record, block: index, swapped }: Join, blocks: ContextBlock[], untimed: ToolRecord[]): boolean {
  if (swapped) return false;
  if (record.timing === "untimed") return untimed.indexOf(record) < MAX_UNTIMED;
  if (record.timing !== "due") return false;
  const block = blocks[index]!;
  if (block.kind !== "tool_result") return true;
  return record.callId === undefined ? hasNameAndArguments(record, block, blocks) : hasCallId(record, block);
}

/** Whether one more record, by letting more of the step's results be looked at, may get another record joined. */
function mayReachFurther(
  blocks: ContextBlock[],
  results: ContextBlock[],
  records: ToolRecord[],
  joins: Join[],
): boolean {
  // Calls without a time that have nothing to do with this step must not count, or a late one would change the answer.
  const own = records.filter((record) => record.timing === "due" || joins.some((join) => join.record === record));
  if (results.length <= RESULTS_PER_RECORD * Math.max(1, own.length)) return false;
  if (results.length > MAX_RESULTS_SEARCHED) return true;
  return results.some((block) => {
    const shown = new Comparable(block.text);
    return records.some((record) => mayBearOn(record, block, shown, blocks));
  });
}

/**
 * Whether a call that bears on none of a step's blocks could still change its joins. Joining considers only so many
 * records and results, and one more record moves those limits.
 */
export function mayJoinsShift(
  blocks: ContextBlock[],
  entering: number[],
  records: ToolRecord[],
  joins: Join[],
): boolean {
  const untimed = records.filter((record) => record.timing === "untimed");
  if (!joins.every((join) => isFirm(join, blocks, untimed))) return true;
  const results = entering.map((index) => blocks[index]!).filter((block) => block.kind === "tool_result");
  return mayReachFurther(blocks, results, records, joins);
}

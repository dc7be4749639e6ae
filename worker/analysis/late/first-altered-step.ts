// A tag, or a tool call without a time, can bear on any step of its trace. This finds the first step that late ones can
// alter, so that the summaries before it are kept. In doubt, a step counts as altered.
import type { ContextBlock } from "../context/context.ts";
import { effectiveContext } from "../context/effective.ts";
import { type TaggedText, textsIn } from "../context/tags.ts";
import type { ContextSource } from "../lineage/find-parent.ts";
import { History } from "../lineage/history.ts";
import { extendsHeldHistory } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { LoadedCall } from "../tools/recorded-calls.ts";
import { Comparable } from "../tools/result-match.ts";
import { identityOf } from "./new-blocks.ts";
import { mayBearOn } from "./untimed-calls.ts";

/** What has arrived since the summaries were made. */
export interface LateEvents {
  /** The texts that are tagged anew, or differently. */
  texts: TaggedText[];
  /** Calls without a time. They must sort after all such calls that were known. */
  calls: LoadedCall[];
}

/** Is told of the bytes and blocks that are about to be compared, and says whether the search may go on. */
export type Allowance = (work: { bytes: number; blocks: number }) => boolean;

/** The blocks that a step's analysis looked at, as one list for each context. Undefined if they cannot be read. */
async function blocksOf(
  steps: ContextSource,
  history: History,
  step: StepSummary,
): Promise<ContextBlock[][] | undefined> {
  const sent = await steps.contextById(step.id);
  if (!sent) return undefined;
  const parent = extendsHeldHistory(step) ? history.summaries[step.parent ?? -1] : undefined;
  return [effectiveContext(sent, history).blocks, parent ? await steps.replyById(parent.id) : []];
}

/** For the identity of each block that a summary lists: the first such step. */
function firstListings(summaries: StepSummary[]): Map<string, number> {
  const steps = new Map<string, number>();
  for (const [index, { newBlocks = [] }] of summaries.entries()) {
    for (const identity of newBlocks) if (!steps.has(identity)) steps.set(identity, index);
  }
  return steps;
}

/** The index of the first step that `late` can alter, or the number of `summaries` if it can alter none of them. */
export async function firstAlteredStep(
  steps: ContextSource,
  summaries: StepSummary[],
  { texts, calls }: LateEvents,
  allows: Allowance,
): Promise<number> {
  const history = new History(summaries);
  const listedAt = firstListings(summaries);
  /** The identities of the blocks that the late events leave alone. */
  const untouched = new Set<string>();
  const isUntouched = (identity: string): boolean => untouched.has(identity);

  function mayBeTouched(block: ContextBlock, blocks: ContextBlock[]): boolean {
    // All the texts are looked for in one pass, and each call takes one of its own.
    const passes = 1 + calls.length;
    if (!allows({ bytes: passes * block.bytes, blocks: passes })) return true;
    const shown = new Comparable(block.text);
    return textsIn(block, texts).length > 0 || calls.some((call) => mayBearOn(call, block, shown, blocks));
  }

  const firstShifting = calls.length > 0 ? summaries.findIndex((step) => step.joinsMayShift) : -1;
  let first = firstShifting < 0 ? summaries.length : firstShifting;
  // The search goes backwards, because a late request holds the blocks of many steps before it.
  for (let index = first - 1; index >= 0; index = Math.min(index, first) - 1) {
    const step = summaries[index]!;
    if (step.unparsed !== undefined || step.newBlocks?.every(isUntouched)) continue;
    const lists = allows({ bytes: step.size, blocks: 0 }) ? await blocksOf(steps, history, step) : undefined;
    for (const blocks of lists ?? []) {
      for (const block of blocks) {
        const identity = identityOf(block, blocks);
        if (isUntouched(identity)) continue;
        if (mayBeTouched(block, blocks)) first = Math.min(first, index, listedAt.get(identity) ?? index);
        else untouched.add(identity);
        if (first === 0) return 0;
      }
    }
    const isInDoubt = !lists || step.newBlocks?.every(isUntouched) === false;
    if (isInDoubt) first = Math.min(first, index);
  }
  return first;
}

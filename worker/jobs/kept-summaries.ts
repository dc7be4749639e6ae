// Which of a trace's stored summaries still hold, now that more has been posted.
import { isDeepStrictEqual } from "node:util";
import { firstAlteredStep, type LateEvents } from "../analysis/late/first-altered-step.ts";
import type { StepSummary } from "../analysis/summary/step-summary.ts";
import { LOADED_CHARACTERS, type LoadedCall } from "../analysis/tools/recorded-calls.ts";
import type { StepReader } from "../reading/step-reader.ts";
import { readTags, type StoredEvents } from "../reading/trace-events.ts";
import type { StoredAnalysis } from "../store/analysis.ts";
import type { EventRow } from "../store/events.ts";
import type { PackReader } from "../store/pack-reader.ts";
import type { Store } from "../store/store.ts";
import { SLICE_WORK, type WorkBudget, workOf } from "./work-budget.ts";

/** Each late call is compared with every block of the trace. With more of them, analysing it again is cheaper. */
const MAX_LATE_CALLS = 32;

/** Undefined if the late calls can change which of the known ones a step is offered, or are too much to compare. */
async function lateCalls(
  { toolCalls, untimed }: StoredEvents,
  isLate: (row: EventRow) => boolean,
): Promise<LoadedCall[] | undefined> {
  const rows = untimed.filter((row) => row.kind === "tool_call");
  const late = rows.filter(isLate);
  const comeLast = rows.slice(rows.length - late.length).every(isLate);
  if (!comeLast || late.length > MAX_LATE_CALLS) return undefined;
  const calls: LoadedCall[] = [];
  let characters = 0;
  for (const row of late) {
    const call = await toolCalls.load(row);
    characters += call.result?.text.length ?? 0;
    if (characters > LOADED_CHARACTERS) return undefined;
    calls.push(call);
  }
  return calls;
}

/** The events without a time in the packs after `lastKnownPack`. Undefined if they may alter any step. */
async function lateEvents(
  events: StoredEvents,
  packs: PackReader,
  lastKnownPack = -1,
): Promise<LateEvents | undefined> {
  const isLate = (row: EventRow): boolean => row.pack > lastKnownPack;
  if (!events.untimed.some(isLate)) return { texts: [], calls: [] };
  const knownTags = events.untimed.filter((row) => row.kind === "tag" && !isLate(row));
  const texts = events.tags.changedSince(await readTags(knownTags, packs));
  const calls = await lateCalls(events, isLate);
  return calls && { texts, calls };
}

/** What `lastUntimedPack` is, for an analysis that has taken `events` into account. Packs are numbered as they arrive. */
export function lastUntimedPackOf({ untimed }: StoredEvents): number | undefined {
  return untimed.length === 0 ? undefined : untimed.reduce((last, { pack }) => Math.max(last, pack), 0);
}

/** The stored summaries that need not be made again. */
export async function summariesThatHold(
  { trace, summaries, traceSummary }: StoredAnalysis,
  events: StoredEvents,
  { store, reader, budget }: { store: Store; reader: StepReader; budget: WorkBudget },
): Promise<StepSummary[]> {
  // The texts of a tag that is damaged are not known, and so neither are the steps that hold them.
  if (!isDeepStrictEqual(summaries[0]?.damagedTags ?? [], events.tags.damaged)) return [];
  const earlier = summaries.filter(({ at }) => at < (trace.changed_from ?? Infinity));
  if (earlier.length === 0) return [];
  const late = await lateEvents(events, reader.content.packs, traceSummary.lastUntimedPack);
  if (!late) return [];
  if (late.texts.length === 0 && late.calls.length === 0) return earlier;

  let workDone = 0;
  const first = await firstAlteredStep(reader, earlier, late, (amount) => {
    if (workDone >= SLICE_WORK || budget.isSpent(store)) return false;
    workDone += workOf(amount);
    budget.spend(workOf(amount));
    return true;
  });
  // What the search parsed is paid for, and must not be charged to the next step as well.
  reader.takeParsed();
  return earlier.slice(0, first);
}

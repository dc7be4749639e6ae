// Keeps one record of a call that two instrumentations each recorded, in spans of which neither is inside the other.
import type { StepRecord, ToolCallRecord } from "../../../../sdk/src/core/wire.ts";
import { object } from "../../../formats/json.ts";
import { plural } from "../../../numbers.ts";
import type { Item, Reading } from "../types.ts";
import { type CallTraits, intervalOf, isSameCall, overlap, traitsOf } from "./call-traits.ts";

/** The traits of steps that earlier posts stored, by trace id and then by step id. */
export type StoredCalls = Map<string, Map<string, CallTraits>>;

/** One instrumentation's step for a call. It has no `record` if it is already stored. */
interface Version {
  traits: CallTraits;
  record?: StepRecord;
  /** Whether likeness is not enough to join it to another version. */
  needsResponseId?: boolean;
}

/** A step is compared with at most this many calls that were under way when it began, which keeps the work linear. */
const MAX_OPEN_CALLS = 256;

const shareResponseId = (a: CallTraits, b: CallTraits): boolean =>
  a.responseId !== undefined && a.responseId === b.responseId;

/** Lower is likelier. A shared response id is certain, and otherwise the nearest in time is the best guess. */
function distance(a: CallTraits, b: CallTraits): number {
  if (shareResponseId(a, b)) return -1;
  return Math.abs(a.start - b.start) + Math.abs(a.end - b.end);
}

/**
 * A stored step does not say which spans were dropped as its repeats. While equal steps are all from one instrumentation
 * that is harmless, since that one's further spans are all stored. Once they are from two, each could stand in for all
 * further spans of the other, and calls would be lost. So such steps take repeats only by response id.
 */
const hasLookalike = (traits: CallTraits, stored: CallTraits[]): boolean =>
  stored.some((other) => other !== traits && other.isWhole === traits.isWhole && isSameCall(traits, other));

function canBeOneCall(a: Version, b: Version): boolean {
  if (!a.record && !b.record) return false;
  if ((a.needsResponseId || b.needsResponseId) && !shareResponseId(a.traits, b.traits)) return false;
  return isSameCall(a.traits, b.traits);
}

/** Groups the versions by call. A call has one from each instrumentation, so equal calls of a fan-out pair off. */
function groupByCall(versions: Version[]): Version[][] {
  const calls: Version[][] = [];
  let open: Version[][] = [];
  for (const version of versions.toSorted((a, b) => a.traits.start - b.traits.start)) {
    const { traits } = version;
    open = open.filter((call) => call.every((each) => each.traits.end > traits.start)).slice(-MAX_OPEN_CALLS);
    const canJoin = (other: Version): boolean => canBeOneCall(version, other);
    const distanceTo = (call: Version[]): number => Math.min(...call.map((each) => distance(traits, each.traits)));
    const [nearest] = open.filter((call) => call.every(canJoin)).sort((a, b) => distanceTo(a) - distanceTo(b));
    if (nearest) {
      nearest.push(version);
    } else {
      const call = [version];
      calls.push(call);
      open.push(call);
    }
  }
  return calls;
}

const factCount = ({ facts }: CallTraits): number => Object.values(facts).filter((fact) => fact !== undefined).length;

type Ranking = (a: Version, b: Version) => number;

/**
 * Whole content first. Then the instrumentation with the most spans among `versions`, so that a trace's steps keep to one.
 * Then the most facts, and then the shortest span, which is the nearest to the wire.
 */
function rankingFor(versions: Version[]): Ranking {
  const byRecorder = Map.groupBy(versions, ({ traits }) => traits.recorder);
  const spanCount = ({ recorder }: CallTraits): number => byRecorder.get(recorder)?.length ?? 0;
  const duration = ({ start, end }: CallTraits): number => end - start;
  return ({ traits: a }, { traits: b }) =>
    Number(b.isWhole) - Number(a.isWhole) ||
    spanCount(b) - spanCount(a) ||
    factCount(b) - factCount(a) ||
    duration(a) - duration(b);
}

const usageOf = (record: StepRecord | undefined): unknown => object(record?.response).usage;

const withUsage = (record: StepRecord, usage: unknown): StepRecord =>
  usage === usageOf(record) ? record : { ...record, response: { ...object(record.response), usage } };

/** The step to store for one call, if there is any to store. */
function stepFor(
  call: Version[],
  bestFirst: Ranking,
): { best: StepRecord; usage: unknown; isSecond: boolean } | undefined {
  const stored = call.find((each) => !each.record)?.traits;
  const posted = call.filter((each) => each.record).sort(bestFirst);
  const [best] = posted;
  if (!best?.record) return undefined;
  const usage = posted.map((each) => usageOf(each.record)).find((each) => each !== undefined);
  if (!stored) return { best: best.record, usage, isSecond: false };
  if (stored.isWhole || !best.traits.isWhole) return undefined;
  // A stored step cannot be replaced, and this one has the messages that it lacks. Both stay, and the usage counts once.
  return { best: best.record, usage: stored.facts.inputTokens === undefined ? usage : undefined, isSecond: true };
}

/** Only a call's id shows that two tool spans are one run of the tool. A retry has the same id, but does not overlap. */
function repeatedToolCalls(records: ToolCallRecord[]): Set<ToolCallRecord> {
  const repeats = new Set<ToolCallRecord>();
  const identified = records.filter((record) => record.tool_call_id);
  const identityOf = ({ trace_id, agent_name, tool_name, tool_call_id, args_raw }: ToolCallRecord): string =>
    JSON.stringify([trace_id, agent_name, tool_name, tool_call_id, args_raw]);
  for (const [first, ...others] of Map.groupBy(identified, identityOf).values()) {
    if (!first) continue;
    let kept = first;
    for (const record of others) {
      const keptInterval = intervalOf(kept);
      const interval = intervalOf(record);
      if (!keptInterval || !interval || !overlap(keptInterval, interval)) {
        kept = record;
      } else if (kept.result_omitted && !record.result_omitted) {
        repeats.add(kept);
        kept = record;
      } else {
        repeats.add(record);
      }
    }
  }
  return repeats;
}

export function withoutDuplicates(items: Item[], stored: StoredCalls): Pick<Reading, "items" | "warnings"> {
  const steps = items.flatMap((item) => (item.list === "steps" ? item.record : []));
  /** What becomes of each step that was compared. Undefined drops it. */
  const outcomes = new Map<StepRecord, StepRecord | undefined>();
  let secondSteps = 0;
  for (const [traceId, records] of Map.groupBy(steps, (step) => step.trace_id)) {
    const storedSteps = stored.get(traceId) ?? new Map<string, CallTraits>();
    const storedTraits = [...storedSteps.values()];
    const versions = storedTraits.map((traits): Version => ({
      traits,
      needsResponseId: hasLookalike(traits, storedTraits),
    }));
    const seenIds = new Set(storedSteps.keys());
    for (const record of records) {
      const interval = intervalOf(record);
      // A span that is sent again is left to ingest, which stores it once.
      if (!interval || seenIds.has(String(record.step_id))) continue;
      seenIds.add(String(record.step_id));
      versions.push({ traits: traitsOf(record, interval), record });
    }
    const bestFirst = rankingFor(versions);
    for (const call of groupByCall(versions).filter((each) => each.length > 1)) {
      for (const { record } of call) if (record) outcomes.set(record, undefined);
      const step = stepFor(call, bestFirst);
      if (step) outcomes.set(step.best, withUsage(step.best, step.usage));
      if (step?.isSecond) secondSteps++;
    }
  }

  const repeats = repeatedToolCalls(items.flatMap((item) => (item.list === "tool_calls" ? item.record : [])));
  const kept = items.flatMap((item): Item | Item[] => {
    if (item.list === "tool_calls" && repeats.has(item.record)) return [];
    if (item.list !== "steps" || !outcomes.has(item.record)) return item;
    const record = outcomes.get(item.record);
    return record ? { ...item, record } : [];
  });
  const warning = `Stored twice, with the usage counted once: ${plural(secondSteps, "call")} that another instrumentation had already sent without its messages. Turn that one off, or turn on its content capture.`;
  return { items: kept, warnings: secondSteps > 0 ? [warning] : [] };
}

// Reads the stored steps that were under way at the same time as those of an OTLP post, in case they are the same calls.
import type { StepRecord } from "../../sdk/src/core/wire.ts";
import { isTooIntricate, object, parseJson } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { skipDamage } from "../reading/damage.ts";
import { TraceContent } from "../store/content.ts";
import { findNearbySteps, type NearbyLookup } from "../store/nearby-steps.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import { type CallTraits, type Interval, intervalOf, overlap, traitsOf } from "./readers/otlp/call-traits.ts";
import type { StoredCalls } from "./readers/otlp/duplicates.ts";
import { SCOPE_KEY, scopeEntryOf, UNNAMED_SCOPE } from "./readers/otlp/metadata.ts";

/** For one post. A step can cost a D1 query, and an invocation may make 1,000. */
const MAX_STEPS_READ = 200;
const MAX_BYTES_READ = 8 * LIMITS.postBytes;
/**
 * A step's row does not say when it ended, so steps are read from the newest back. Two spans of one call begin moments
 * apart, so the search stops after this many steps that ended before any posted one began.
 */
const MAX_EARLIER_STEPS = 3;

const intervalsOf = (steps: StepRecord[]): Interval[] => steps.flatMap((step) => intervalOf(step) ?? []);

/** Most traces come from one instrumentation, which records no call twice. The lookup finds nothing to read in those. */
function lookupFor(traceId: string, steps: StepRecord[]): NearbyLookup {
  const [first, ...others] = steps.map((step) => scopeEntryOf(object(step.metadata)));
  const isOneRecorder = first?.name !== UNNAMED_SCOPE && others.every((scope) => scope?.key === first?.key);
  return {
    trace_id: traceId,
    before: intervalsOf(steps).reduce((latest, { end }) => Math.max(latest, end), 0),
    ignored_key: isOneRecorder ? (first?.key ?? null) : null,
  };
}

function parseBytes(bytes: Uint8Array): object {
  const text = new TextDecoder().decode(bytes);
  return isTooIntricate(text) ? {} : object(parseJson(text));
}

/** Undefined if the step was not made from a span. */
async function readTraits(
  content: TraceContent,
  step: StepRow,
  response: Uint8Array,
  interval: Interval,
): Promise<CallTraits | undefined> {
  const { metadata, url, partial } = await content.requestHeader(step);
  if (!scopeEntryOf(object(metadata)) || step.depth === null || (step.size ?? 0) > LIMITS.postBytes) return undefined;
  const request = parseBytes(await content.request(step));
  const agent_name = step.agent ?? undefined;
  return traitsOf({ request, response: parseBytes(response), metadata, url, partial, agent_name }, interval);
}

export async function findStoredCalls(store: Store, posted: StepRecord[]): Promise<StoredCalls> {
  const postedByTrace = Map.groupBy(posted.filter(intervalOf), (step) => step.trace_id);
  const lookups = [...postedByTrace].map(([traceId, steps]) => lookupFor(traceId, steps));
  const stored: StoredCalls = new Map();
  let stepsRead = 0;
  let bytesRead = 0;
  for (const { trace, steps } of await findNearbySteps(store, SCOPE_KEY, lookups)) {
    const intervals = intervalsOf(postedByTrace.get(trace.trace_id) ?? []);
    const content = new TraceContent(store, trace);
    const calls = new Map<string, CallTraits>();
    stored.set(trace.trace_id, calls);
    let earlierSteps = 0;
    for (const step of steps) {
      if (earlierSteps === MAX_EARLIER_STEPS || stepsRead === MAX_STEPS_READ || bytesRead > MAX_BYTES_READ) break;
      stepsRead++;
      const response = await content.response(step).catch(skipDamage);
      const interval = { start: step.started_at, end: response?.header.ended_at ?? step.started_at };
      if (intervals.every(({ start }) => interval.end <= start)) earlierSteps++;
      if (!response || !intervals.some((each) => overlap(each, interval))) continue;
      bytesRead += step.size ?? 0;
      const traits = await readTraits(content, step, response.body, interval).catch(skipDamage);
      if (traits) calls.set(step.step_id, traits);
    }
  }
  return stored;
}

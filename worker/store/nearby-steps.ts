// The stored steps that may record the same calls as the spans of an OTLP post.
import { holdersOf } from "./homes.ts";
import { forRows } from "./statement.ts";
import type { StepRow } from "./steps.ts";
import { type ProjectDatabase, type Store, transactNamed } from "./store.ts";
import { readFrom, TRACE_COLUMNS, type TraceRow, VISIBLE } from "./traces.ts";

export interface NearbyLookup {
  trace_id: string;
  /** Steps that began at this time or later are not wanted. */
  before: number;
  /** A metadata key that does not make the trace worth reading. */
  ignored_key: string | null;
}

export interface NearbySteps {
  trace: TraceRow;
  /** Newest first. */
  steps: StepRow[];
}

const MAX_STEPS = 128;

/** A label's key is JSON text. A slash is the character after a dot, so it ends the range of keys under the prefix. */
const FROM_TRACES = `FROM json_each(:rows) j
  CROSS JOIN traces t ON t.project = :project AND t.trace_id = j.value ->> 'trace_id' AND ${VISIBLE} AND EXISTS (
    SELECT 1 FROM labels l WHERE l.trace = t.id AND l.kind = 'metadata'
      AND l.key > '"' || :prefix || '.' AND l.key < '"' || :prefix || '/'
      AND l.key != json_quote(j.value ->> 'ignored_key'))`;

const STEPS = `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id IN (
  SELECT step_id FROM steps WHERE trace = t.id AND started_at < j.value ->> 'before'
  ORDER BY started_at DESC LIMIT ${MAX_STEPS})`;

async function nearbyIn(database: ProjectDatabase, prefix: string, lookups: NearbyLookup[]): Promise<NearbySteps[]> {
  const parameters = { project: database.project, prefix };
  const { traces, steps } = await transactNamed<{ traces: TraceRow[]; steps: (StepRow & { trace: number })[] }>(
    database,
    {
      traces: forRows(`SELECT ${TRACE_COLUMNS} ${FROM_TRACES}`, lookups, parameters),
      steps: forRows(STEPS, lookups, parameters),
    },
  );
  steps.sort((a, b) => b.started_at - a.started_at);
  const stepsByTrace = Map.groupBy(steps, (step) => step.trace);
  return readFrom(database, traces).map((trace) => ({ trace, steps: stepsByTrace.get(trace.id) ?? [] }));
}

/** The latest steps of each trace that has a metadata key `prefix.…` other than its lookup's `ignored_key`. */
export async function findNearbySteps(store: Store, prefix: string, lookups: NearbyLookup[]): Promise<NearbySteps[]> {
  const holders = await holdersOf(store, [...new Set(lookups.map((lookup) => lookup.trace_id))]);
  const byDatabase = Map.groupBy(lookups, (lookup) => holders.get(lookup.trace_id));
  const reading = [...byDatabase].flatMap(([database, ofDatabase]) =>
    database ? nearbyIn(database, prefix, ofDatabase) : [],
  );
  return (await Promise.all(reading)).flat();
}

// The one read that a post needs: its traces, and the stored records that its own may repeat or copy from.
import type { EventKind } from "./events.ts";
import { tombstoneOf } from "./homes.ts";
import { homeParameters, MAY_CREATE_AT_HOME, type Placement } from "./placement.ts";
import { forRows, type Statement } from "./statement.ts";
import type { StepRow } from "./steps.ts";
import { type ProjectDatabase, type Store, transactNamed } from "./store.ts";
import { readFrom, TRACE_COLUMNS, type TraceRow } from "./traces.ts";

interface EventKey {
  kind: EventKind;
  id: string;
}

/** What a post needs to know about one trace. */
export interface TraceLookup {
  traceId: string;
  creation: Placement["creation"];
  stepIds: string[];
  events: EventKey[];
  /** The SHA-256 of each request that a posted delta copies from. */
  baseHashes: string[];
  /** Whether to fetch the newest steps and those in the chunk index, as bases for requests that name none by its hash. */
  wantsRecent: boolean;
}

/** What is stored of the things that a lookup named. */
export interface TraceState {
  trace: TraceRow;
  /** The steps asked for by id or hash, and the newest ones. Newest first. */
  steps: StepRow[];
  events: EventKey[];
  chunkIndex: string | null;
}

/** What the chunk indexes of one post may take together. One that is over its share is taken to be empty. */
const CHUNK_INDEXES_LENGTH = 4_000_000;
const RECENT_STEPS = 12;
const NEWEST_FIRST = "ORDER BY started_at DESC, seq DESC, step_id DESC";
const FROM_TRACES =
  "FROM json_each(:rows) j CROSS JOIN traces t ON t.project = :project AND t.trace_id = j.value ->> 'trace_id'";

/** A prefix is this database's id and a random one. An id that has a tombstone was erased, and gets no new row. */
const INSERT_NEW_TRACES = `INSERT INTO traces (project, trace_id, prefix, received_at, updated_at)
  SELECT :project, j.value ->> 'trace_id', (SELECT u.value FROM upkeep u WHERE name = 'id') || '-' || (j.value ->> 'random'),
         j.value ->> 'now', j.value ->> 'now' FROM json_each(:rows) j
  WHERE NOT EXISTS (SELECT 1 FROM traces WHERE project = :project AND trace_id = j.value ->> 'tombstone')
    AND (j.value ->> 'creation' = 'forwarded' OR ${MAY_CREATE_AT_HOME})
  ON CONFLICT DO NOTHING`;

const ERASED_IDS = `SELECT j.value ->> 'trace_id' AS trace_id FROM json_each(:rows) j
  CROSS JOIN traces t ON t.project = :project AND t.trace_id = j.value ->> 'tombstone'`;

const STEPS_BY_ID = `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id = j.value ->> 'step_id'`;

/** A base is nearly always among the newest steps, so hashes need no index of their own. */
const STEPS_BY_HASH = `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id = (
  SELECT step_id FROM steps INDEXED BY steps_in_order
  WHERE trace = t.id AND sha256 = j.value ->> 'sha256' AND depth IS NOT NULL ${NEWEST_FIRST} LIMIT 1)`;

const NEWEST_STEPS = `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id IN (
  SELECT step_id FROM steps WHERE trace = t.id ${NEWEST_FIRST} LIMIT ${RECENT_STEPS})`;

const INDEXED_STEPS = `SELECT s.* ${FROM_TRACES} CROSS JOIN json_each(t.chunk_index) i
  CROSS JOIN steps s ON s.trace = t.id AND s.step_id = i.value ->> 'stepId'`;

const TRACES = `SELECT ${TRACE_COLUMNS},
  iif(length(t.chunk_index) <= j.value ->> 'longest_index', t.chunk_index, NULL) AS chunk_index ${FROM_TRACES}`;

const EVENTS_BY_ID = `SELECT e.trace, e.kind, e.id ${FROM_TRACES}
  CROSS JOIN events e ON e.trace = t.id AND e.kind = j.value ->> 'kind' AND e.id = j.value ->> 'id'`;

type WithTrace<Row> = Row & { trace: number };

/**
 * Makes the traces that are new, and returns what is stored for each lookup, by trace id. A trace is absent from the result
 * if it is not in this database and may not be made here.
 */
export async function openTraces(
  store: Store,
  database: ProjectDatabase,
  lookups: TraceLookup[],
  now: number,
): Promise<Map<string, TraceState | "erased">> {
  function forLookups(sql: string, rowsOf: (lookup: TraceLookup) => object[]): Statement[] {
    const rows = lookups.flatMap((lookup) => rowsOf(lookup).map((row) => ({ trace_id: lookup.traceId, ...row })));
    return forRows(sql, rows, homeParameters(store));
  }

  const { traces, erased, steps, events } = await transactNamed<{
    erased: { trace_id: string }[];
    traces: (TraceRow & { chunk_index: string | null })[];
    steps: WithTrace<StepRow>[];
    events: WithTrace<EventKey>[];
  }>(database, {
    inserts: forLookups(INSERT_NEW_TRACES, ({ traceId, creation }) =>
      creation === "never" ? [] : [{ random: crypto.randomUUID(), now, tombstone: tombstoneOf(traceId), creation }],
    ),
    erased: forLookups(ERASED_IDS, ({ traceId }) => [{ tombstone: tombstoneOf(traceId) }]),
    traces: forLookups(TRACES, () => [{ longest_index: CHUNK_INDEXES_LENGTH / lookups.length }]),
    steps: [
      ...forLookups(STEPS_BY_ID, ({ stepIds }) => stepIds.map((step_id) => ({ step_id }))),
      ...forLookups(STEPS_BY_HASH, ({ baseHashes }) => baseHashes.map((sha256) => ({ sha256 }))),
      ...forLookups(NEWEST_STEPS, ({ wantsRecent }) => (wantsRecent ? [{}] : [])),
      ...forLookups(INDEXED_STEPS, ({ wantsRecent }) => (wantsRecent ? [{}] : [])),
    ],
    events: forLookups(EVENTS_BY_ID, (lookup) => lookup.events),
  });

  steps.sort((a, b) => b.started_at - a.started_at || b.seq - a.seq);
  const stepsByTrace = Map.groupBy(steps, (row) => row.trace);
  const eventsByTrace = Map.groupBy(events, (row) => row.trace);
  const states = new Map<string, TraceState | "erased">(erased.map((row) => [row.trace_id, "erased"]));
  for (const { chunk_index: chunkIndex, ...trace } of readFrom(database, traces)) {
    const ofTrace = { steps: stepsByTrace.get(trace.id) ?? [], events: eventsByTrace.get(trace.id) ?? [] };
    states.set(trace.trace_id, { trace, chunkIndex, ...ofTrace });
  }
  return states;
}

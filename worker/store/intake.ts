// The one read that a post needs: its traces, and the stored records that its own may repeat or copy from.
import { tombstoneOf } from "./erasure.ts";
import type { EventKind } from "./events.ts";
import { forRows, type Statement } from "./statement.ts";
import type { StepRow } from "./steps.ts";
import { type Store, transactGroups } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export interface IntakeRequest {
  traceId: string;
  stepIds: string[];
  events: (readonly [EventKind, string])[];
  baseHashes: string[];
  /** Whether to fetch the newest steps, as bases for bodies that were posted whole. */
  wantsRecent: boolean;
}

export interface Intake {
  trace: TraceRow;
  /** The steps asked for by id or hash, and the newest ones. Newest first. */
  steps: StepRow[];
  events: { kind: EventKind; id: string }[];
}

const RECENT_STEPS = 12;
const NEWEST_FIRST = "ORDER BY started_at DESC, seq DESC, step_id DESC";
const FROM_TRACES =
  "FROM json_each(:rows) j CROSS JOIN traces t ON t.project = :project AND t.trace_id = j.value ->> 0";

type Owned<Row> = Row & { trace: number };

/** Makes the traces that are new, and returns what is stored for each request, by trace id. Erased ones are absent. */
export async function openIntake(store: Store, requests: IntakeRequest[], now: number): Promise<Map<string, Intake>> {
  const each = (sql: string, rows: (request: IntakeRequest) => (readonly unknown[])[]): Statement[] =>
    forRows(
      sql,
      requests.flatMap((request) => rows(request).map((row) => [request.traceId, ...row])),
      { project: store.project },
    );

  const [, traces, steps, events] = await transactGroups<
    [never[], TraceRow[], Owned<StepRow>[], Owned<Intake["events"][number]>[]]
  >(store, [
    each(
      `INSERT INTO traces (project, trace_id, prefix, received_at, updated_at)
       SELECT :project, value ->> 0, (SELECT u.value FROM upkeep u WHERE name = 'id') || '-' || (value ->> 1),
              value ->> 2, value ->> 2 FROM json_each(:rows)
       WHERE NOT EXISTS (SELECT 1 FROM traces WHERE project = :project AND trace_id = value ->> 3) ON CONFLICT DO NOTHING`,
      (request) => [[crypto.randomUUID(), now, tombstoneOf(request.traceId)]],
    ),
    each(`SELECT t.* ${FROM_TRACES}`, () => [[]]),
    [
      ...each(
        `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id = j.value ->> 1`,
        (request) => request.stepIds.map((id) => [id]),
      ),
      // A base is nearly always among the newest steps, so hashes need no index of their own.
      ...each(
        `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id = (
           SELECT step_id FROM steps INDEXED BY steps_in_order
           WHERE trace = t.id AND sha256 = j.value ->> 1 AND depth IS NOT NULL ${NEWEST_FIRST} LIMIT 1)`,
        (request) => request.baseHashes.map((hash) => [hash]),
      ),
      ...each(
        `SELECT s.* ${FROM_TRACES} CROSS JOIN steps s ON s.trace = t.id AND s.step_id IN (
           SELECT step_id FROM steps WHERE trace = t.id ${NEWEST_FIRST} LIMIT ${RECENT_STEPS})`,
        (request) => (request.wantsRecent ? [[]] : []),
      ),
    ],
    each(
      `SELECT e.trace, e.kind, e.id ${FROM_TRACES}
       CROSS JOIN events e ON e.trace = t.id AND e.kind = j.value ->> 1 AND e.id = j.value ->> 2`,
      (request) => request.events,
    ),
  ]);

  steps.sort((a, b) => b.started_at - a.started_at || b.seq - a.seq);
  const stepsOf = Map.groupBy(steps, (row) => row.trace);
  const eventsOf = Map.groupBy(events, (row) => row.trace);
  return new Map(
    traces.map((trace) => [
      trace.trace_id,
      { trace, steps: stepsOf.get(trace.id) ?? [], events: eventsOf.get(trace.id) ?? [] },
    ]),
  );
}

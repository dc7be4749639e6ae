// The one write of a post: objects to R2 first, then every row in one transaction.
import pMap from "p-map";
import { LIMITS } from "../limits.ts";
import type { EntryRef } from "./entries.ts";
import type { EventRow } from "./events.ts";
import { type Label, labelColumns } from "./labels.ts";
import { nudgeAfterPost, SETTLING_MS } from "./nudges.ts";
import { R2_CONCURRENCY } from "./pack-reader.ts";
import type { SealedPack } from "./pack-writer.ts";
import { forRows, type Statement } from "./statement.ts";
import type { StepOrder, StepRow } from "./steps.ts";
import { ID_SPAN, type ProjectDatabase, type Store, transactNamed, withBucket } from "./store.ts";
import { ACTIVE_AT, folderOf, type TraceRow } from "./traces.ts";

/** What a post adds to one trace. Pack numbers count from this change's first pack. */
export interface TraceChange {
  trace: TraceRow;
  packs: SealedPack[];
  steps: StepRow[];
  /** Steps whose request was wrong or omitted, with the whole one. `addedBytes` is what the trace's requests gain. */
  mendedRequests: (StepRow & { addedBytes: number })[];
  /** Responses for steps that were stored without one, or whose own is damaged. */
  completions: (EntryRef & { step_id: string; complete: 0 | 1; replacesDamage: boolean })[];
  events: EventRow[];
  /** `from` is the step that gave the value. */
  labels: (Label & { from?: StepOrder })[];
  /** Every metadata value of its steps, as a label of kind `value`. Those that are their key's first are not stored. */
  values: Label[];
  /** The time of the earliest step whose analysis this change can alter. */
  changedFrom: number;
  /** Undefined leaves the stored one as it is. */
  chunkIndex?: string;
}

/**
 * Every row goes through this join, inside the transaction. A trace that was erased since the post read it matches
 * nothing, so nothing of the post is stored.
 */
const LIVE_TRACE = `json_each(:rows) j CROSS JOIN traces t
  ON t.id = j.value ->> 'trace' AND t.prefix = j.value ->> 'prefix' AND t.erased_at IS NULL`;

/** SQL for fields of the JSON row `j`. */
const fields = (...names: string[]): string => names.map((name) => `j.value ->> '${name}'`).join(", ");
/** Packs get their numbers here, so that concurrent posts cannot choose the same ones. */
const packNumber = (name: string): string => `t.pack_count + (j.value ->> '${name}')`;

const STEP_FIELDS = [
  "step_id",
  "started_at",
  "seq",
  "agent",
  "sha256",
  "size",
  "base",
  "depth",
  "chain_bytes",
  "request_at",
  "response_at",
  "complete",
];
const EVENT_FIELDS = ["kind", "id", "started_at", "seq", "name", "call_id", "args", "failed", "step_id", "score", "at"];
const LABEL_FIELDS = ["kind", "key", "value", "term", "step_at", "step_seq", "step_id"];

const INSERT_PACKS = `INSERT INTO packs (id, size, data, object, sha256)
  SELECT t.id * ${ID_SPAN} + ${packNumber("n")}, ${fields("size")}, unhex(${fields("data")}), ${fields("name", "sha256")}
  FROM ${LIVE_TRACE}`;

// No OR IGNORE on steps or events: if a concurrent post stored the same id, this one fails whole and is planned again.
const INSERT_STEPS = `INSERT INTO steps (trace, request_pack, response_pack, ${STEP_FIELDS.join(", ")})
  SELECT t.id, ${packNumber("request_pack")}, ${packNumber("response_pack")}, ${fields(...STEP_FIELDS)} FROM ${LIVE_TRACE}`;

const INSERT_EVENTS = `INSERT INTO events (trace, pack, ${EVENT_FIELDS.join(", ")})
  SELECT t.id, ${packNumber("pack")}, ${fields(...EVENT_FIELDS)} FROM ${LIVE_TRACE}`;

const COMPLETE_STEPS = `UPDATE steps SET (response_pack, response_at, complete) = (${packNumber("pack")}, ${fields("at", "complete")})
  FROM ${LIVE_TRACE} WHERE steps.trace = t.id AND steps.step_id = ${fields("step_id")}
    AND (NOT steps.complete OR ${fields("replacesDamage")})`;

const REQUEST_FIELDS = ["sha256", "size", "base", "depth", "chain_bytes", "request_at"];

const MEND_REQUESTS = `UPDATE steps
  SET (request_pack, ${REQUEST_FIELDS.join(", ")}) = (${packNumber("request_pack")}, ${fields(...REQUEST_FIELDS)})
  FROM ${LIVE_TRACE} WHERE steps.trace = t.id AND steps.step_id = ${fields("step_id")}`;

/** SQLite's min and max are null if an argument is, so coalesce takes whichever of the two is known. */
const UPDATE_TRACES = `UPDATE traces SET
    revision = t.revision + 1,
    updated_at = max(t.updated_at, ${fields("now")}),
    changed_from = min(coalesce(t.changed_from, ${fields("from")}), ${fields("from")}),
    unsaved_from = min(coalesce(t.unsaved_from, ${fields("from")}), ${fields("from")}),
    first_step_at = coalesce(min(t.first_step_at, ${fields("first")}), t.first_step_at, ${fields("first")}),
    last_step_at = coalesce(max(t.last_step_at, ${fields("last")}), t.last_step_at, ${fields("last")}),
    step_count = t.step_count + (${fields("steps")}),
    event_count = t.event_count + (${fields("events")}),
    pack_count = t.pack_count + (${fields("packs")}),
    request_bytes = t.request_bytes + (${fields("requestBytes")}),
    stored_bytes = t.stored_bytes + (${fields("storedBytes")}),
    chunk_index = coalesce(${fields("chunkIndex")}, t.chunk_index)
  FROM ${LIVE_TRACE} WHERE traces.id = t.id RETURNING id`;

/** The earliest step gives a label its value. SQLite needs the WHERE to tell this ON from that of a join. */
const UPSERT_LABELS = `INSERT INTO labels (trace, project, active_at, ${LABEL_FIELDS.join(", ")})
  SELECT t.id, t.project, ${ACTIVE_AT}, ${fields(...LABEL_FIELDS)} FROM ${LIVE_TRACE} WHERE true
  ON CONFLICT DO UPDATE SET (value, term, step_at, step_seq, step_id) =
    (excluded.value, excluded.term, excluded.step_at, excluded.step_seq, excluded.step_id)
  WHERE (excluded.step_at, excluded.step_seq, excluded.step_id) < (step_at, step_seq, step_id)`;

/** An exclamation mark is the character after a space, so it ends the range of one key's later values. */
const INSERT_LATER_VALUES = `INSERT OR IGNORE INTO labels (trace, project, active_at, kind, key, value, term)
  SELECT t.id, t.project, ${ACTIVE_AT}, ${fields("kind", "key", "value", "term")} FROM ${LIVE_TRACE}
  CROSS JOIN labels l ON l.trace = t.id AND l.kind = 'metadata' AND l.key = ${fields("first_key")} AND l.term <> ${fields("term")}
  WHERE ${LIMITS.laterMetadataValues} > (
    SELECT count(*) FROM labels v WHERE v.trace = t.id AND v.kind = 'value' AND v.key > l.key AND v.key < l.key || '!')`;

/** Queues analysis, and `relist` if the labels hold an old time of last activity. */
const ADD_CHORES = `INSERT OR IGNORE INTO chores (task, project, trace, due_at)
  SELECT 'analyse', t.project, t.id, ${fields("dueAt")} FROM ${LIVE_TRACE}
  UNION ALL
  SELECT 'relist', t.project, t.id, 0 FROM ${LIVE_TRACE}
  CROSS JOIN labels l ON l.trace = t.id AND l.kind = 'trace' AND l.active_at <> ${ACTIVE_AT}
  RETURNING task`;

function traceUpdateRow(change: TraceChange, now: number): object {
  const { steps, mendedRequests, events, packs, changedFrom, chunkIndex } = change;
  const times = steps.map((step) => step.started_at);
  return {
    now,
    from: changedFrom,
    chunkIndex,
    ...(times.length > 0 && { first: Math.min(...times), last: Math.max(...times) }),
    steps: steps.length,
    events: events.length,
    packs: packs.length,
    requestBytes:
      steps.reduce((sum, step) => sum + (step.depth === null ? 0 : (step.size ?? 0)), 0) +
      mendedRequests.reduce((sum, step) => sum + step.addedBytes, 0),
    storedBytes: packs.reduce((sum, each) => sum + each.data.length, 0),
  };
}

const labelRow = (label: TraceChange["labels"][number]): object => ({
  ...labelColumns(label),
  step_at: label.from?.started_at ?? 0,
  step_seq: label.from?.seq ?? 0,
  step_id: label.from?.step_id ?? "",
});

const packRows = ({ packs }: TraceChange): object[] =>
  packs.map(({ data, object }, n) => ({ n, size: data.length, ...(object ?? { data: data.toString("hex") }) }));

const objectsOf = (store: Store, { trace, packs }: TraceChange): { key: string; data: Buffer }[] =>
  packs.flatMap(({ object, data }) => (object ? { key: folderOf(store, trace) + object.name, data } : []));

/**
 * Stores changes to the traces of one database, and returns those whose trace was erased meanwhile.
 * Throws WriteRace, having stored no row, if a concurrent post got there first.
 */
export async function commitChanges(
  store: Store,
  database: ProjectDatabase,
  changes: TraceChange[],
  now: number,
): Promise<TraceChange[]> {
  if (changes.length === 0) return [];
  const objects = changes.flatMap((change) => objectsOf(store, change));
  await pMap(objects, ({ key, data }) => withBucket(store, (bucket) => bucket.put(key, data)), {
    concurrency: R2_CONCURRENCY,
  });

  function forChanges(sql: string, rowsOf: (change: TraceChange) => object[]): Statement[] {
    const rows = changes.flatMap((change) =>
      rowsOf(change).map((row) => ({ ...row, trace: change.trace.id, prefix: change.trace.prefix })),
    );
    return forRows(sql, rows);
  }
  // The order matters. Pack numbers count from pack_count before it is raised, and labels copy the new time of activity.
  const { updatedTraces, chores } = await transactNamed<{
    updatedTraces: { id: number }[];
    chores: { task: string }[];
  }>(database, {
    packs: forChanges(INSERT_PACKS, packRows),
    steps: forChanges(INSERT_STEPS, (change) => change.steps),
    mendedRequests: forChanges(MEND_REQUESTS, (change) => change.mendedRequests),
    completions: forChanges(COMPLETE_STEPS, (change) => change.completions),
    events: forChanges(INSERT_EVENTS, (change) => change.events),
    updatedTraces: forChanges(UPDATE_TRACES, (change) => [traceUpdateRow(change, now)]),
    labels: forChanges(UPSERT_LABELS, (change) => change.labels.map(labelRow)),
    values: forChanges(INSERT_LATER_VALUES, (change) =>
      change.values.map((label) => ({ ...labelColumns(label), first_key: JSON.stringify(label.key) })),
    ),
    chores: forChanges(ADD_CHORES, () => [{ dueAt: now + SETTLING_MS }]),
  });
  if (chores.some(({ task }) => task === "analyse")) await nudgeAfterPost(store, database);

  const liveIds = new Set(updatedTraces.map((row) => row.id));
  const erased = changes.filter((change) => !liveIds.has(change.trace.id));
  for (const { key } of erased.flatMap((change) => objectsOf(store, change))) {
    await withBucket(store, (bucket) => bucket.delete(key));
  }
  return erased;
}

import { EVERY_TRACE, type Label, termOf } from "./labels.ts";
import type { Statement } from "./statement.ts";
import { select, type Store, transact } from "./store.ts";
import { ACTIVE_AT, type TraceRow, VISIBLE } from "./traces.ts";

/** A place in the list, which runs from the most recently active trace backwards. */
export type ListPosition = [activeAt: number, trace: number];

export type ListedTrace = TraceRow & { active_at: number };

export interface ListFilter {
  /** Labels that a trace must have. A label of kind `id` matches metadata values too. */
  labels: Label[];
  /** The start of the trace's id. Letter case counts. */
  idPrefix?: string;
  since: number;
  /** Only traces after this position in the list. */
  after: ListPosition;
}

const RELIST_CHUNK = 200;
const RELIST_ROUNDS = 50;

/** Copies last activity into the labels of traces that have grown since the last listing. */
export async function relist(store: Store): Promise<void> {
  const due = `SELECT trace FROM chores WHERE task = 'relist' AND project = ?1 ORDER BY trace DESC LIMIT ${RELIST_CHUNK}`;
  for (let round = 0; round < RELIST_ROUNDS; round++) {
    const [, done] = await transact<[never[], unknown[]]>(store, [
      [
        `UPDATE labels SET active_at = (SELECT ${ACTIVE_AT} FROM traces t WHERE t.id = labels.trace) WHERE trace IN (${due})`,
        store.project,
      ],
      [
        `DELETE FROM chores WHERE task = 'relist' AND project = ?1 AND trace IN (${due}) RETURNING trace`,
        store.project,
      ],
    ]);
    if (done.length < RELIST_CHUNK) return;
  }
}

/** The conditions on a row `alias` of labels for it to be `label`. */
function matching(alias: string, label: Label): Statement {
  const term = `${alias}.term = ?`;
  if (label.kind === "id") return [`${term} AND ${alias}.kind IN ('id', 'metadata')`, termOf(label)];
  if (label.kind !== "metadata") return [`${term} AND ${alias}.kind = ?`, termOf(label), label.kind];
  return [`${term} AND ${alias}.kind = 'metadata' AND ${alias}.key = ?`, termOf(label), JSON.stringify(label.key)];
}

/** Traces `t` with their row `l` for `label`: from the index of ids if there is a prefix, or else from the label's. */
function candidates({ project }: Store, label: Label, idPrefix: string | undefined): Statement {
  const [sql, ...values] = matching("l", label);
  if (idPrefix === undefined) {
    const walk = "labels l INDEXED BY labels_by_activity CROSS JOIN traces t ON t.id = l.trace";
    return [`${walk} WHERE l.project = ? AND ${sql}`, project, ...values];
  }
  // No UTF-8 text holds the byte ff, so it ends the range.
  return [
    `traces t CROSS JOIN labels l ON l.trace = t.id
     WHERE t.project = ? AND t.trace_id >= ? AND t.trace_id < ? || x'ff' AND +${sql}`,
    project,
    idPrefix,
    idPrefix,
    ...values,
  ];
}

/** Walks one index, and looks the other labels up by trace. */
function scan(store: Store, filter: ListFilter, columns: Statement, limit: number): Statement {
  const { labels, idPrefix, since, after } = filter;
  const [first = EVERY_TRACE, ...others] = labels;
  const [firstSql, ...firstValues] = candidates(store, first, idPrefix);
  const checks = others.map((label) => matching("o", label));
  return [
    `SELECT t.*, l.active_at ${columns[0]}
     FROM ${firstSql} AND l.active_at >= ? AND (l.active_at, l.trace) < (?, ?) AND ${VISIBLE}
       ${checks.map(([sql]) => `AND EXISTS (SELECT 1 FROM labels o WHERE o.trace = l.trace AND +${sql})`).join(" ")}
     GROUP BY l.active_at, l.trace ORDER BY l.active_at DESC, l.trace DESC LIMIT ?`,
    ...columns.slice(1),
    ...firstValues,
    since,
    ...after,
    ...checks.flatMap(([, ...values]) => values),
    limit,
  ];
}

/** The rarest label is the one whose next `limit` rows reach furthest back, or run out. */
async function rarestFirst(store: Store, { labels, idPrefix, after }: ListFilter, limit: number): Promise<Label[]> {
  if (labels.length < 2 || idPrefix !== undefined) return labels;
  const sql = `SELECT active_at FROM labels WHERE project = ? AND term = ? AND active_at <= ?
    ORDER BY active_at DESC LIMIT 1 OFFSET ?`;
  const ends = await transact<{ active_at: number }[][]>(
    store,
    labels.map((label) => [sql, store.project, termOf(label), after[0], limit]),
  );
  const reach = (label: Label): number => ends[labels.indexOf(label)]![0]?.active_at ?? -1;
  return labels.toSorted((a, b) => reach(a) - reach(b));
}

export async function listTraces(store: Store, filter: ListFilter, limit: number): Promise<ListedTrace[]> {
  const labels = await rarestFirst(store, filter, limit);
  return select<ListedTrace>(store, ...scan(store, { ...filter, labels }, [""], limit));
}

/**
 * Looks through the next `limit` traces for an id or metadata value that contains `text`. No index can serve that.
 * Returns the matches, and where to go on if there are more traces.
 */
export async function searchTraces(
  store: Store,
  filter: ListFilter,
  text: string,
  limit: number,
): Promise<{ found: ListedTrace[]; next: ListPosition | undefined }> {
  const hit = `, EXISTS (SELECT 1 FROM labels v WHERE v.trace = l.trace AND v.kind IN ('id', 'metadata')
                         AND instr(substr(v.term, 2), ?) > 0) AS hit`;
  const [sql, ...values] = scan(store, filter, [hit, termOf({ kind: "id", key: "", value: text }).slice(1)], limit);
  const rows = await select<ListedTrace & { hit: number; place: number }>(
    store,
    `SELECT * FROM (SELECT *, row_number() OVER (ORDER BY active_at DESC, id DESC) AS place FROM (${sql}))
     WHERE hit OR place = ? ORDER BY place`,
    ...values,
    limit,
  );
  const last = rows.at(-1);
  return { found: rows.filter((row) => row.hit), next: last?.place === limit ? [last.active_at, last.id] : undefined };
}

/** Agent names and metadata keys of the most recently active traces. */
export async function labelsInUse(store: Store, traces: number): Promise<{ agents: string[]; metadataKeys: string[] }> {
  const rows = await select<{ kind: string; key: string }>(
    store,
    `SELECT l.kind, l.key FROM (
       SELECT trace FROM labels WHERE project = ? AND term = ? ORDER BY active_at DESC LIMIT ?
     ) recent CROSS JOIN labels l ON l.trace = recent.trace AND l.kind IN ('agent', 'metadata')
     GROUP BY l.kind, l.key ORDER BY count(*) DESC, l.key LIMIT 200`,
    store.project,
    termOf(EVERY_TRACE),
    traces,
  );
  const keysOf = (kind: string): string[] =>
    rows.filter((row) => row.kind === kind).map((row) => JSON.parse(row.key) as string);
  return { agents: keysOf("agent"), metadataKeys: keysOf("metadata") };
}

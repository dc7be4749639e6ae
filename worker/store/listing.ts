import { EVERY_TRACE, type Label, queueFutureDated, termOf } from "./labels.ts";
import { type SqlParameters, statement } from "./statement.ts";
import { selectAll, type Store, transact, transactNamed } from "./store.ts";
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
  const parameters = { project: store.project };
  const queued = `SELECT trace FROM chores WHERE task = 'relist' AND project = :project ORDER BY trace DESC LIMIT ${RELIST_CHUNK}`;
  for (let round = 0; round < RELIST_ROUNDS; round++) {
    const { dequeued } = await transactNamed<{ dequeued: unknown[] }>(store, {
      futureDated: round === 0 ? queueFutureDated(store) : [],
      update: statement(
        `UPDATE labels SET active_at = (SELECT ${ACTIVE_AT} FROM traces t WHERE t.id = labels.trace) WHERE trace IN (${queued})`,
        parameters,
      ),
      dequeued: statement(
        `DELETE FROM chores WHERE task = 'relist' AND project = :project AND trace IN (${queued}) RETURNING trace`,
        parameters,
      ),
    });
    if (dequeued.length < RELIST_CHUNK) return;
  }
}

/** Part of a statement, with the values of its parameters. */
interface SqlPart {
  sql: string;
  parameters: SqlParameters;
}

/**
 * The condition for the row `alias` of labels to be `label`. Its parameters are named after the alias. It begins with
 * the term, so that a `+` before it keeps SQLite from using the index on terms.
 */
function isLabel(alias: string, label: Label): SqlPart {
  const parameters = {
    [`${alias}_term`]: termOf(label),
    [`${alias}_kind`]: label.kind,
    [`${alias}_key`]: JSON.stringify(label.key),
  };
  const hasTerm = `${alias}.term = :${alias}_term`;
  if (label.kind === "id") return { sql: `${hasTerm} AND ${alias}.kind IN ('id', 'metadata')`, parameters };
  if (label.kind !== "metadata") return { sql: `${hasTerm} AND ${alias}.kind = :${alias}_kind`, parameters };
  return { sql: `${hasTerm} AND ${alias}.kind = 'metadata' AND ${alias}.key = :${alias}_key`, parameters };
}

/** Traces `t` with their row `l` for `label`: from the index of ids if there is a prefix, or else from the label's. */
function tracesWithLabel(label: Label, idPrefix: string | undefined): SqlPart {
  const condition = isLabel("l", label);
  if (idPrefix === undefined) {
    return {
      sql: `labels l INDEXED BY labels_by_activity CROSS JOIN traces t ON t.id = l.trace
            WHERE l.project = :project AND ${condition.sql}`,
      parameters: condition.parameters,
    };
  }
  // No UTF-8 text holds the byte ff, so it ends the range.
  return {
    sql: `traces t CROSS JOIN labels l ON l.trace = t.id
          WHERE t.project = :project AND t.trace_id >= :idPrefix AND t.trace_id < :idPrefix || x'ff' AND +${condition.sql}`,
    parameters: { ...condition.parameters, idPrefix },
  };
}

function alsoHasLabel(label: Label, index: number): SqlPart {
  const alias = `other${index}`;
  const { sql, parameters } = isLabel(alias, label);
  return { sql: `AND EXISTS (SELECT 1 FROM labels ${alias} WHERE ${alias}.trace = l.trace AND +${sql})`, parameters };
}

/** The SELECT for one page of the list. It walks an index for the first label, and looks the others up by trace. */
function pageQuery({ project }: Store, filter: ListFilter, limit: number, extraColumns: string[] = []): SqlPart {
  const [firstLabel = EVERY_TRACE, ...otherLabels] = filter.labels;
  const [afterTime, afterTrace] = filter.after;
  const source = tracesWithLabel(firstLabel, filter.idPrefix);
  const checks = otherLabels.map(alsoHasLabel);
  const parameters: SqlParameters = { project, since: filter.since, afterTime, afterTrace, limit };
  for (const part of [source, ...checks]) Object.assign(parameters, part.parameters);
  return {
    sql: `SELECT ${["t.*", "l.active_at", ...extraColumns].join(", ")}
          FROM ${source.sql} AND l.active_at >= :since AND (l.active_at, l.trace) < (:afterTime, :afterTrace) AND ${VISIBLE}
            ${checks.map((check) => check.sql).join(" ")}
          GROUP BY l.active_at, l.trace ORDER BY l.active_at DESC, l.trace DESC LIMIT :limit`,
    parameters,
  };
}

/**
 * The filter's labels, with the one that is cheapest to walk first. The rarest label is the one whose next `limit` rows
 * reach furthest back in time, or run out.
 */
async function rarestFirst(store: Store, { labels, idPrefix, after }: ListFilter, limit: number): Promise<Label[]> {
  if (labels.length < 2 || idPrefix !== undefined) return labels;
  const [afterTime] = after;
  const sql = `SELECT active_at FROM labels WHERE project = :project AND term = :term AND active_at <= :afterTime
    ORDER BY active_at DESC LIMIT 1 OFFSET :limit`;
  const lastRows = await transact<{ active_at: number }[][]>(
    store,
    labels.map((label) => statement(sql, { project: store.project, term: termOf(label), afterTime, limit })),
  );
  return labels
    .map((label, index) => ({ label, reachesBackTo: lastRows[index]?.[0]?.active_at ?? -1 }))
    .sort((a, b) => a.reachesBackTo - b.reachesBackTo)
    .map(({ label }) => label);
}

export async function listTraces(store: Store, filter: ListFilter, limit: number): Promise<ListedTrace[]> {
  const labels = await rarestFirst(store, filter, limit);
  const { sql, parameters } = pageQuery(store, { ...filter, labels }, limit);
  return selectAll<ListedTrace>(store, sql, parameters);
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
  // The text is normalised as a term is. Both are compared without their first character, which stands for the kind.
  const searched = termOf({ kind: "id", key: "", value: text }).slice(1);
  const hitColumn = `EXISTS (SELECT 1 FROM labels v WHERE v.trace = l.trace AND v.kind IN ('id', 'metadata')
                             AND instr(substr(v.term, 2), :searched) > 0) AS hit`;
  const page = pageQuery(store, filter, limit, [hitColumn]);
  // The last row of a full page comes back even if it is no match, since the search goes on from there.
  const rows = await selectAll<ListedTrace & { hit: number; place: number }>(
    store,
    `SELECT * FROM (SELECT *, row_number() OVER (ORDER BY active_at DESC, id DESC) AS place FROM (${page.sql}))
     WHERE hit OR place = :limit ORDER BY place`,
    { ...page.parameters, searched },
  );
  const last = rows.at(-1);
  return { found: rows.filter((row) => row.hit), next: last?.place === limit ? [last.active_at, last.id] : undefined };
}

/** Agent names and metadata keys of the most recently active traces. */
export async function labelsInUse(store: Store, traces: number): Promise<{ agents: string[]; metadataKeys: string[] }> {
  const rows = await selectAll<{ kind: string; key: string }>(
    store,
    `SELECT l.kind, l.key FROM (
       SELECT trace FROM labels WHERE project = :project AND term = :term ORDER BY active_at DESC LIMIT :traces
     ) recent CROSS JOIN labels l ON l.trace = recent.trace AND l.kind IN ('agent', 'metadata')
     GROUP BY l.kind, l.key ORDER BY count(*) DESC, l.key LIMIT 200`,
    { project: store.project, term: termOf(EVERY_TRACE), traces },
  );
  const keysOf = (kind: string): string[] =>
    rows.filter((row) => row.kind === kind).map((row) => JSON.parse(row.key) as string);
  return { agents: keysOf("agent"), metadataKeys: keysOf("metadata") };
}

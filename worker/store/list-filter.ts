// What a listing of traces is filtered by, and the SQL for that.
import { type Label, storedKeyOf, termOf } from "./labels.ts";
import type { SqlParameters } from "./statement.ts";
import type { ProjectDatabase } from "./store.ts";
import type { TraceRow } from "./traces.ts";

/** A place in the list, which runs from the most recently active trace backwards. */
export type ListPosition = [activeAt: number, tieBreak: number];

export type ListedTrace = TraceRow & { active_at: number };

export interface ListFilter {
  /** Labels that a trace must have. A label of kind `id` matches metadata values too. */
  labels: Label[];
  /** The start of the trace's id. Letter case counts. */
  idPrefix?: string;
  since: number;
  /** The latest time of the first step. */
  startedBy?: number;
  /** Only traces after this position in the list. */
  after: ListPosition;
}

/** A row's id and its database make one number, which is unique in the project. This is more than `LIMITS.databases`. */
const DATABASE_SPAN = 128;

export const positionOf = (trace: ListedTrace): ListPosition => [
  trace.active_at,
  trace.id * DATABASE_SPAN + trace.database,
];

/** Orders positions as the list does. */
export const inListOrder = (a: ListPosition, b: ListPosition): number => b[0] - a[0] || b[1] - a[1];

/** The filter's period in one database: `since`, and the `afterTime` and `afterTrace` that a row must be below. */
export function periodParameters({ since, after }: ListFilter, { index }: ProjectDatabase): SqlParameters {
  const [afterTime, tieBreak] = after;
  return { since, afterTime, afterTrace: Math.ceil((tieBreak - index) / DATABASE_SPAN) };
}

/** Part of a statement, with the values of its parameters. */
export interface SqlPart {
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
    [`${alias}_key`]: storedKeyOf(label),
    [`${alias}_later_key`]: storedKeyOf({ ...label, kind: "value" }),
  };
  const hasTerm = `${alias}.term = :${alias}_term`;
  if (label.kind === "id") return { sql: `${hasTerm} AND ${alias}.kind IN ('id', 'metadata', 'value')`, parameters };
  if (label.kind !== "metadata") return { sql: `${hasTerm} AND ${alias}.kind = :${alias}_kind`, parameters };
  const hasKey = `${alias}.kind IN ('metadata', 'value') AND ${alias}.key IN (:${alias}_key, :${alias}_later_key)`;
  return { sql: `${hasTerm} AND ${hasKey}`, parameters };
}

/** No UTF-8 text holds the byte ff, so it ends the range. */
export const HAS_ID_PREFIX = "t.trace_id >= :idPrefix AND t.trace_id < :idPrefix || x'ff'";

/** Traces `t` with their row `l` for `label`: from the index of ids if there is a prefix, or else from the label's. */
export function tracesWithLabel(label: Label, idPrefix: string | undefined): SqlPart {
  const condition = isLabel("l", label);
  if (idPrefix === undefined) {
    return {
      sql: `labels l INDEXED BY labels_by_activity CROSS JOIN traces t ON t.id = l.trace
            WHERE l.project = :project AND ${condition.sql}`,
      parameters: condition.parameters,
    };
  }
  return {
    sql: `traces t CROSS JOIN labels l ON l.trace = t.id
          WHERE t.project = :project AND ${HAS_ID_PREFIX} AND +${condition.sql}`,
    parameters: { ...condition.parameters, idPrefix },
  };
}

/** A further condition on a row `t` of traces. `index` keeps the parameters of several apart. */
export function alsoHasLabel(label: Label, index: number): SqlPart {
  const alias = `other${index}`;
  const { sql, parameters } = isLabel(alias, label);
  const exists = (condition: string): string =>
    `EXISTS (SELECT 1 FROM labels ${alias} WHERE ${alias}.trace = t.id AND +${condition})`;
  if (label.kind !== "metadata") return { sql: `AND ${exists(sql)}`, parameters };
  // Two exact lookups read fewer rows than one that may match either kind.
  const hasTerm = `${alias}.term = :${alias}_term`;
  const asFirst = exists(`${hasTerm} AND ${alias}.kind = 'metadata' AND ${alias}.key = :${alias}_key`);
  const asLater = exists(`${hasTerm} AND ${alias}.kind = 'value' AND ${alias}.key = :${alias}_later_key`);
  return { sql: `AND (${asFirst} OR ${asLater})`, parameters };
}

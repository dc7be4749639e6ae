// Writes a trace's facts, and the labels that are derived with them. A row that has not changed is not written again.
import type { Slice, TraceFacts } from "../analysis/facts/facts.ts";
import { feedbackKindsOf, feedbackTotalsOf } from "../analysis/facts/feedback.ts";
import { SEVERITIES } from "../analysis/findings/severity.ts";
import { parseExactly } from "../formats/big-integers.ts";
import { sha256 } from "../text.ts";
import { type Label, labelColumns, namedLabel, storedKeyOf, termOf } from "./labels.ts";
import { forRows, type SqlParameters, statement, type Statement } from "./statement.ts";
import { ACTIVE_AT, type TraceRow } from "./traces.ts";

const FACT_TABLES = ["facts", "problem_facts"] as const;
type Row = Record<string, string | number | null>;

/** The field for a metadata key in the column `metadata`. A hash needs no quoting in a JSON path. */
export const metadataFieldOf = (key: string): string => `k${sha256(key).slice(0, 12)}`;

const laterLabelsOf = ({ laterMetadata = [] }: Slice): Label[] =>
  laterMetadata.map(([key, json]) => ({ kind: "value", key, value: parseExactly(json) }));

/** Each value is kept as a label's columns `term` and `value` are, so that a query can take either in place of those. */
function metadataColumn(slice: Slice): string | null {
  const fields = laterLabelsOf(slice).map((label) => [
    metadataFieldOf(label.key),
    [termOf(label), JSON.stringify(label.value)],
  ]);
  return fields.length > 0 ? JSON.stringify(Object.fromEntries(fields)) : null;
}

const factRow = (slice: Slice): Row => ({
  hour: slice.hour,
  slice: slice.number,
  step: slice.step,
  first_at: slice.first_at,
  last_at: slice.last_at,
  agent: slice.agent ?? null,
  version: slice.version ?? null,
  model: slice.model?.toWellFormed() ?? null,
  prompt: slice.prompt?.id ?? null,
  family: slice.prompt?.family ?? null,
  toolset: slice.prompt?.toolset ?? null,
  metadata: metadataColumn(slice),
  used_tools: slice.usedTools ? JSON.stringify(slice.usedTools) : null,
  has_findings: Number(slice.hasFindings),
  latency_max: slice.longestLatency ?? null,
  ...slice.figures,
});

const problemRows = ({ hour, number, problems }: Slice): Row[] =>
  problems.map((problem) => ({
    hour,
    slice: number,
    problem: problem.id,
    cause: problem.cause,
    subject: JSON.stringify(problem.subject),
    severity: SEVERITIES.indexOf(problem.severity),
    step: problem.step,
    first_at: problem.first_at,
    last_at: problem.last_at,
    wasted_tokens: problem.tokens === null ? null : Math.round(problem.tokens),
    wasted_cost: problem.dollars,
    variant: problem.variant ?? null,
  }));

/** A condition under which a save's statements take effect, with the values of its parameters, `:trace` among them. */
export interface SaveGuard {
  sql: string;
  parameters: SqlParameters;
}

/** Statements that make `rows` the trace's only rows of a table. `keys` are the columns that tell them apart. */
function replaceRows(table: string, keys: string[], rows: Row[], trace: TraceRow, guard: SaveGuard): Statement[] {
  const columns = Object.keys(rows[0] ?? {});
  const others = columns.filter((column) => !keys.includes(column));
  const excluded = others.map((column) => `excluded.${column}`).join(", ");
  const upserts = forRows(
    `INSERT INTO ${table} (project, trace, ${columns.join(", ")})
     SELECT :project, :trace, ${columns.map((_, at) => `value ->> ${at}`).join(", ")} FROM json_each(:rows) WHERE ${guard.sql}
     ON CONFLICT DO UPDATE SET (${others.join(", ")}) = (${excluded}) WHERE (${others.join(", ")}) IS NOT (${excluded})`,
    rows.map((row) => columns.map((column) => row[column])),
    guard.parameters,
  );
  if (trace.fact_hours === null) return upserts;
  const deletion = statement(
    `DELETE FROM ${table} WHERE project = :project AND hour IN (SELECT value FROM json_each(:hours)) AND trace = :trace
       AND ${keys.join(" || ' ' || ")} NOT IN (SELECT value FROM json_each(:kept)) AND ${guard.sql}`,
    {
      ...guard.parameters,
      hours: trace.fact_hours,
      kept: JSON.stringify(rows.map((row) => keys.map((key) => row[key]).join(" "))),
    },
  );
  return [deletion, ...upserts];
}

function derivedLabels({ slices, findingTypes, verdicts }: TraceFacts): Label[] {
  const problemIds = slices.flatMap(({ problems }) => problems.map(({ id }) => id));
  const labels = [
    ...findingTypes.map((type) => namedLabel("finding", type)),
    ...problemIds.map((id) => namedLabel("problem", id)),
    ...feedbackKindsOf(verdicts).map((kind) => namedLabel("feedback", kind)),
    // Ingest writes these too. It did not in release 0.1.0, and it loses a first value that a late step displaces.
    ...slices.flatMap(({ version }) => (version === undefined ? [] : namedLabel("version", version))),
    ...slices.flatMap(laterLabelsOf),
  ];
  return [...new Map(labels.map((label) => [label.kind + storedKeyOf(label), label])).values()];
}

function replaceLabels(labels: Label[], trace: TraceRow, guard: SaveGuard): Statement[] {
  const insertions = forRows(
    `INSERT OR IGNORE INTO labels (trace, project, active_at, kind, key, value, term)
     SELECT t.id, t.project, ${ACTIVE_AT}, j.value ->> 'kind', j.value ->> 'key', j.value ->> 'value', j.value ->> 'term'
     FROM json_each(:rows) j CROSS JOIN traces t ON t.id = :trace WHERE ${guard.sql}`,
    labels.map(labelColumns),
    guard.parameters,
  );
  if (trace.fact_hours === null) return insertions;
  const deletion = statement(
    `DELETE FROM labels WHERE trace = :trace AND kind IN ('finding', 'problem', 'feedback')
       AND term NOT IN (SELECT value FROM json_each(:kept)) AND ${guard.sql}`,
    { ...guard.parameters, kept: JSON.stringify(labels.map(termOf)) },
  );
  return [deletion, ...insertions];
}

/** The value of the trace's column `fact_hours`. */
export const factHoursOf = ({ slices }: TraceFacts): string =>
  JSON.stringify([...new Set(slices.map(({ hour }) => hour))]);

/** The value of the trace's column `feedback`. */
export const feedbackColumn = ({ verdicts }: TraceFacts): string | null =>
  verdicts.length > 0 ? JSON.stringify(feedbackTotalsOf(verdicts)) : null;

/** Statements that replace the facts that `trace` had when it was read. */
export const replaceFacts = (facts: TraceFacts, trace: TraceRow, guard: SaveGuard): Statement[] => [
  ...replaceRows("facts", ["hour", "slice"], facts.slices.map(factRow), trace, guard),
  ...replaceRows("problem_facts", ["hour", "slice", "problem"], facts.slices.flatMap(problemRows), trace, guard),
  ...replaceLabels(derivedLabels(facts), trace, guard),
];

/** SQL that deletes the facts of the project's traces that meet `condition`, which may use their columns. */
export const deleteFactsWhere = (condition: string): string[] =>
  FACT_TABLES.map(
    (table) => `DELETE FROM ${table} WHERE (project, hour, trace) IN (
      SELECT t.project, h.value, t.id FROM (SELECT * FROM traces WHERE project = :project AND ${condition}) t, json_each(t.fact_hours) h)`,
  );

// What traces are listed by. One index on (project, term, last activity) serves every filter.
import { parseExactly } from "../formats/big-integers.ts";
import { asText } from "../formats/json.ts";
import { sha256 } from "../text.ts";
import { askAllHolders } from "./each-database.ts";
import { type Statement, statement } from "./statement.ts";
import { type ProjectDatabase, selectAll, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export interface Label {
  /** `metadata` is a key's first value, and `value` a later one. */
  kind: keyof typeof PREFIX;
  key: string;
  value: unknown;
}

/** A term begins with a character for its kind. Ids and metadata values share theirs, so that one scan finds both. */
const PREFIX = {
  trace: "*",
  id: "v",
  metadata: "v",
  value: "v",
  agent: "a",
  version: "r",
  health: "h",
  finding: "f",
  problem: "p",
  feedback: "s",
} as const;
/** A longer text is cut, and its hash added. */
const TERM_LENGTH = 300;

/** The text by which a label is found. Letter case and surrounding space do not count. */
export function termOf({ kind, key, value }: Label): string {
  const text = asText(kind === "agent" ? key : value)
    .trim()
    .toLowerCase()
    .toWellFormed()
    .replaceAll("\0", " ");
  return PREFIX[kind] + (text.length > TERM_LENGTH ? text.slice(0, TERM_LENGTH).toWellFormed() + sha256(text) : text);
}

/** The column `key`. It is JSON text, because D1 corrupts a lone surrogate in plain text. */
export function storedKeyOf(label: Label): string {
  const key = JSON.stringify(label.key);
  // A trace has several later values under one key.
  return label.kind === "value" ? `${key} ${sha256(termOf(label)).slice(0, 8)}` : key;
}

/** A label's columns that are its own. */
export const labelColumns = (label: Label): object => ({
  kind: label.kind,
  key: storedKeyOf(label),
  value: JSON.stringify(label.value),
  term: termOf(label),
});

/** A label of a kind that a trace can have several of. */
export const namedLabel = (kind: "version" | "finding" | "problem" | "feedback", name: string): Label => ({
  kind,
  key: name,
  value: name,
});

/** The kinds that a trace is known to have or lack only once it is analysed. */
export const DERIVED_KINDS: Label["kind"][] = ["health", "version", "finding", "problem", "feedback"];

/** The label that all traces have, by which they are listed when there is no filter. */
export const EVERY_TRACE: Label = { kind: "trace", key: "", value: "" };
export const healthLabel = (hasAnomalies: boolean): Label => ({ kind: "health", key: "", value: hasAnomalies });

/** Queues the traces that are listed under a time still to come, as release 0.1.0 listed a step dated in the future. */
export const queueFutureDated = ({ project }: ProjectDatabase): Statement =>
  statement(
    `INSERT OR IGNORE INTO chores (task, project, trace)
     SELECT 'relist', project, trace FROM labels WHERE project = :project AND term = :term AND active_at > :now`,
    { project, term: termOf(EVERY_TRACE), now: Date.now() },
  );

export interface TraceLabels {
  /** In order of first appearance. */
  agents: { name: string; version?: string; parent?: string }[];
  metadata: Map<string, unknown>;
}

type LabelRow = [kind: string, key: string, value: string];

const IN_ORDER = "ORDER BY l.step_at, l.step_seq, l.step_id, l.key";
const LISTED_LENGTH = 2048;

/**
 * SQL for the column `listed` of a row `t` of traces: a JSON copy of its agent and metadata labels, or null if that would
 * be too long. Each label takes over 16 characters, so the LIMIT bounds the rows read and cuts no list that would fit.
 */
export const LISTED_LABELS = `(SELECT iif(length(list) <= ${LISTED_LENGTH}, list, NULL) FROM (
  SELECT json_group_array(json_array(kind, key, value)) AS list FROM (
    SELECT * FROM labels l WHERE l.trace = t.id AND l.kind IN ('agent', 'metadata') ${IN_ORDER} LIMIT ${LISTED_LENGTH / 16})))`;

function toLabels(rows: LabelRow[]): TraceLabels {
  const labels: TraceLabels = { agents: [], metadata: new Map() };
  for (const [kind, keyJson, valueJson] of rows) {
    const key = JSON.parse(keyJson) as string;
    const value = parseExactly(valueJson);
    if (kind === "agent") labels.agents.push({ name: key, ...(value as object) });
    else labels.metadata.set(key, value);
  }
  return labels;
}

/** The copy of its labels on a trace's row. Analysis writes it, so it is stale while the trace waits for analysis. */
const currentCopyOf = ({ changed_from, listed }: TraceRow): string | null => (changed_from === null ? listed : null);

/** By the prefix of their trace. */
async function readLabelRows(
  database: ProjectDatabase,
  traces: TraceRow[],
  limit: number,
): Promise<Map<string, LabelRow[]>> {
  const rows = await selectAll<{ trace: number; label: string }>(
    database,
    `SELECT trace, json_array(kind, key, value) AS label FROM (
       SELECT l.*, row_number() OVER (PARTITION BY l.trace, l.kind ${IN_ORDER}) AS place
       FROM json_each(:traces) j CROSS JOIN labels l ON l.trace = j.value AND l.kind IN ('agent', 'metadata')
     ) WHERE place <= :limit ORDER BY place`,
    { traces: JSON.stringify(traces.map(({ id }) => id)), limit },
  );
  const byId = Map.groupBy(rows, (row) => row.trace);
  const labelsWithId = (id: number): LabelRow[] =>
    (byId.get(id) ?? []).map(({ label }) => JSON.parse(label) as LabelRow);
  return new Map(traces.map(({ id, prefix }) => [prefix, labelsWithId(id)]));
}

/**
 * The agents and metadata of each of `traces`, by its prefix. It gives up to `limit` of each kind a trace. If a database
 * fails, `ask` decides whether this does too.
 */
export async function labelsOf(
  store: Store,
  traces: TraceRow[],
  limit: number,
  ask = askAllHolders,
): Promise<Map<string, TraceLabels>> {
  const withoutCopy = traces.filter((trace) => currentCopyOf(trace) === null);
  const answers = await ask(store, withoutCopy, (database, held) => readLabelRows(database, held, limit));
  const read = new Map(answers.flatMap((byPrefix) => [...byPrefix]));
  function rowsOf(trace: TraceRow): LabelRow[] {
    const copy = currentCopyOf(trace);
    return copy === null ? (read.get(trace.prefix) ?? []) : (JSON.parse(copy) as LabelRow[]);
  }
  return new Map(traces.map((trace) => [trace.prefix, toLabels(rowsOf(trace))]));
}

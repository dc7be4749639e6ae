// What traces are listed by. One index on (project, term, last activity) serves every filter.
import { asText } from "../formats/json.ts";
import { sha256 } from "../text.ts";
import { select, type Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

export interface Label {
  kind: "trace" | "id" | "agent" | "metadata" | "health";
  key: string;
  value: unknown;
}

/** Ids and metadata values share a prefix, so that one scan finds both. */
const PREFIX = { trace: "*", id: "v", metadata: "v", agent: "a", health: "h" } as const;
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

export const EVERY_TRACE: Label = { kind: "trace", key: "", value: "" };
export const healthLabel = (hasAnomalies: boolean): Label => ({ kind: "health", key: "", value: hasAnomalies });

export interface TraceLabels {
  /** In order of first appearance. */
  agents: { name: string; version?: string; parent?: string }[];
  metadata: Map<string, unknown>;
}

type LabelRow = [kind: string, key: string, value: string];

const IN_ORDER = "ORDER BY l.step_at, l.step_seq, l.step_id, l.key";
const LISTED_LENGTH = 2048;

/** The value of `listed` for a row `t` of traces. A label takes over 16 characters, so the limit cuts no list that fits. */
export const LISTED_LABELS = `(SELECT iif(length(list) <= ${LISTED_LENGTH}, list, NULL) FROM (
  SELECT json_group_array(json_array(kind, key, value)) AS list FROM (
    SELECT * FROM labels l WHERE l.trace = t.id AND l.kind IN ('agent', 'metadata') ${IN_ORDER} LIMIT ${LISTED_LENGTH / 16})))`;

function toLabels(rows: LabelRow[]): TraceLabels {
  const labels: TraceLabels = { agents: [], metadata: new Map() };
  for (const [kind, ...texts] of rows) {
    const [key, value] = texts.map((text) => JSON.parse(text) as unknown) as [string, unknown];
    if (kind === "agent") labels.agents.push({ name: key, ...(value as object) });
    else labels.metadata.set(key, value);
  }
  return labels;
}

/** The agents and metadata of each of `traces`, up to `limit` of each kind a trace. */
export async function labelsOf(store: Store, traces: TraceRow[], limit: number): Promise<Map<number, TraceLabels>> {
  const copyOf = ({ changed_from, listed }: TraceRow): string | null => (changed_from === null ? listed : null);
  const others = traces.flatMap((trace) => (copyOf(trace) === null ? trace.id : []));
  const rows =
    others.length === 0
      ? []
      : await select<{ trace: number; label: string }>(
          store,
          `SELECT trace, json_array(kind, key, value) AS label FROM (
             SELECT l.*, row_number() OVER (PARTITION BY l.trace, l.kind ${IN_ORDER}) AS place
             FROM json_each(?1) j CROSS JOIN labels l ON l.trace = j.value AND l.kind IN ('agent', 'metadata')
           ) WHERE place <= ?2 ORDER BY place`,
          JSON.stringify(others),
          limit,
        );
  const read = Map.groupBy(rows, (row) => row.trace);
  return new Map(
    traces.map((trace) => {
      const list = copyOf(trace) ?? `[${(read.get(trace.id) ?? []).map(({ label }) => label).join()}]`;
      return [trace.id, toLabels(JSON.parse(list) as LabelRow[])];
    }),
  );
}

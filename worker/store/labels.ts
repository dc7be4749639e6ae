// What traces are listed by. One index on (project, term, last activity) serves every filter.
import { asText } from "../formats/json.ts";
import { sha256 } from "../text.ts";
import { select, type Store } from "./store.ts";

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

interface LabelRow {
  trace: number;
  kind: string;
  key: string;
  value: string;
}

/** The agents and metadata of each of `traces`, up to `limit` of each kind a trace. */
export async function labelsOf(store: Store, traces: number[], limit: number): Promise<Map<number, TraceLabels>> {
  const labels = new Map<number, TraceLabels>(traces.map((id) => [id, { agents: [], metadata: new Map() }]));
  if (traces.length === 0) return labels;
  const rows = await select<LabelRow>(
    store,
    `SELECT trace, kind, key, value FROM (
       SELECT l.*, row_number() OVER (PARTITION BY l.trace, l.kind ORDER BY l.step_at, l.step_seq, l.step_id, l.key) AS place
       FROM json_each(?1) j CROSS JOIN labels l ON l.trace = j.value AND l.kind IN ('agent', 'metadata')
     ) WHERE place <= ?2 ORDER BY place`,
    JSON.stringify(traces),
    limit,
  );
  for (const row of rows) {
    const [key, value] = [JSON.parse(row.key) as string, JSON.parse(row.value) as unknown];
    if (row.kind === "agent") labels.get(row.trace)?.agents.push({ name: key, ...(value as object) });
    else labels.get(row.trace)?.metadata.set(key, value);
  }
  return labels;
}

// What earlier OTLP posts stored of the same OpenTelemetry traces.
import { termOf } from "./labels.ts";
import { forRows } from "./statement.ts";
import { type Store, transactGroups } from "./store.ts";
import { VISIBLE } from "./traces.ts";

export interface HomeRow {
  otel_id: string;
  trace_id: string;
  since: number;
}

const FROM_LABELS = `FROM json_each(:rows) j
  CROSS JOIN labels l ON l.project = :project AND l.term = j.value ->> 1 AND l.kind = 'metadata' AND instr(l.key, :key) = 2
  CROSS JOIN traces t ON t.id = l.trace AND ${VISIBLE}`;

/**
 * The traces that have one of `otelIds` under a metadata key that begins with `key`, earliest first, and those of
 * `spans` whose id begins the id of a step there.
 */
export async function findHomes(
  store: Store,
  key: string,
  otelIds: string[],
  spans: { traceId: string; id: string }[],
): Promise<[homes: HomeRow[], parents: { otel_id: string; span_id: string }[]]> {
  if (otelIds.length === 0) return [[], []];
  const row = (otelId: string): string[] => [otelId, termOf({ kind: "metadata", key, value: otelId })];
  return transactGroups(store, [
    forRows(
      `SELECT j.value ->> 0 AS otel_id, t.trace_id, l.step_at AS since ${FROM_LABELS} ORDER BY l.step_at`,
      otelIds.map(row),
      { project: store.project, key },
    ),
    forRows(
      `SELECT j.value ->> 0 AS otel_id, j.value ->> 2 AS span_id ${FROM_LABELS} WHERE EXISTS (
         SELECT 1 FROM steps s WHERE s.trace = t.id
           AND s.step_id > (j.value ->> 2) || '-' AND s.step_id < (j.value ->> 2) || '.')`,
      spans.map((span) => [...row(span.traceId), span.id]),
      { project: store.project, key },
    ),
  ]);
}

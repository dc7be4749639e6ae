// What earlier OTLP posts stored of the same OpenTelemetry traces.
import { askAll } from "./each-database.ts";
import { termOf } from "./labels.ts";
import { forRows } from "./statement.ts";
import { type Store, transactNamed } from "./store.ts";
import { VISIBLE } from "./traces.ts";

type StoredSpans = {
  /** The traces that hold steps of each OpenTelemetry trace, and when the first of those began. Earliest first. */
  traces: { otel_id: string; trace_id: string; since: number }[];
  /** The spans that already have a child stored as a step. */
  parents: { otel_id: string; span_id: string }[];
};

/** A label's key is JSON text, so a key that begins with `:key` has it at position 2, after the opening quote. */
const FROM_LABELS = `FROM json_each(:rows) j
  CROSS JOIN labels l ON l.project = :project AND l.term = j.value ->> 'term' AND l.kind = 'metadata' AND instr(l.key, :key) = 2
  CROSS JOIN traces t ON t.id = l.trace AND ${VISIBLE}`;

/** Looks for `otelIds` under the metadata keys that begin with `key`, and for children of `spans` in the traces found. */
export async function findStoredSpans(
  store: Store,
  key: string,
  otelIds: string[],
  spans: { traceId: string; id: string }[],
): Promise<StoredSpans> {
  if (otelIds.length === 0) return { traces: [], parents: [] };
  const parameters = { project: store.project, key };
  const rowOf = (otelId: string): object => ({
    otel_id: otelId,
    term: termOf({ kind: "metadata", key, value: otelId }),
  });
  // Every database has to answer. If one that held the earlier spans were passed over, these would start another trace.
  const found = await askAll(store, (database) =>
    transactNamed<StoredSpans>(database, {
      traces: forRows(
        `SELECT j.value ->> 'otel_id' AS otel_id, t.trace_id, l.step_at AS since ${FROM_LABELS} ORDER BY l.step_at`,
        otelIds.map(rowOf),
        parameters,
      ),
      // The id of a span's step is "PARENT-SPAN". A dot is the character after a hyphen, so it ends the range.
      parents: forRows(
        `SELECT j.value ->> 'otel_id' AS otel_id, j.value ->> 'span_id' AS span_id ${FROM_LABELS} WHERE EXISTS (
         SELECT 1 FROM steps s WHERE s.trace = t.id
           AND s.step_id > (j.value ->> 'span_id') || '-' AND s.step_id < (j.value ->> 'span_id') || '.')`,
        spans.map((span) => ({ ...rowOf(span.traceId), span_id: span.id })),
        parameters,
      ),
    }),
  );
  return {
    traces: found.flatMap(({ traces }) => traces).sort((a, b) => a.since - b.since),
    parents: found.flatMap(({ parents }) => parents),
  };
}

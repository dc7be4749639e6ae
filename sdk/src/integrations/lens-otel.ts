// Reports a lens to OpenTelemetry.
import { type Attributes, type Meter, metrics } from "@opentelemetry/api";
import type { LensEvents } from "../core/lens/events.ts";
import type { ContextLens } from "../core/lens/lens.ts";
import type { QualityReport } from "../core/lens/reports.ts";

export interface ExportOptions {
  /** The value of the attribute `context_lens.window`. */
  label: string;
  /** Defaults to one from the global provider. */
  meter?: Meter;
  /** From `@opentelemetry/api-logs`. Without it there are no log records. */
  logger?: {
    emit(record: {
      eventName: string;
      body: string;
      severityNumber: number;
      severityText: string;
      attributes: Attributes;
    }): void;
  };
}

const PREFIX = "context_lens.";
const SEVERITY_NUMBERS = { INFO: 9, WARN: 13 };
const NEARLY_FULL = 0.9;

const COUNTERS = {
  segmentEvicted: "evictions_total",
  segmentCompacted: "compactions_total",
  segmentRestored: "restorations_total",
  patternActivated: "pattern_activations_total",
  reportGenerated: "assess_count",
  taskChanged: "task_changes_total",
} as const;

const gaugesOf = ({
  windowScores,
  composite,
  capacity,
  segmentCount,
  patterns,
}: QualityReport): Record<string, number | null> => ({
  ...windowScores,
  composite,
  utilization: capacity.utilization,
  segment_count: segmentCount,
  headroom: capacity.headroom,
  pattern_count: patterns.patternCount,
});

/**
 * Records each of the lens's reports and changes as metrics and logs. No content is sent. Gives the function that stops it.
 *
 * @example
 * const stop = exportLens(lens, { label: "planner" });
 */
export function exportLens(
  lens: ContextLens,
  { label, meter = metrics.getMeter("ctxtrail"), logger }: ExportOptions,
): () => void {
  const { tokenizer, embedder } = lens.getDiagnostics().providers;
  const attributes: Attributes = {
    [`${PREFIX}window`]: label,
    [`${PREFIX}tokenizer`]: tokenizer,
    [`${PREFIX}embedding_mode`]: embedder ? "embeddings" : "terms",
  };
  const log = (severityText: keyof typeof SEVERITY_NUMBERS, name: string, more: Attributes = {}): void =>
    logger?.emit({
      eventName: PREFIX + name,
      body: PREFIX + name,
      severityNumber: SEVERITY_NUMBERS[severityText],
      severityText,
      attributes: { ...attributes, ...more },
    });
  const duration = meter.createHistogram(`${PREFIX}assess_duration_ms`, { unit: "ms" });
  const gauges = new Map<string, ReturnType<Meter["createGauge"]>>();
  let wasFull = false;

  function record({ report, durationMs }: LensEvents["reportGenerated"]): void {
    duration.record(durationMs, { ...attributes });
    for (const [name, value] of Object.entries(gaugesOf(report))) {
      if (!gauges.has(name)) gauges.set(name, meter.createGauge(PREFIX + name));
      if (value !== null) gauges.get(name)!.record(value, { ...attributes });
    }
    const { utilization } = report.capacity;
    if (utilization > NEARLY_FULL && !wasFull) log("WARN", "capacity.warning", { utilization });
    wasFull = utilization > NEARLY_FULL;
  }

  const stops = [
    lens.on("tokenizerChanged", ({ name }) => {
      attributes[`${PREFIX}tokenizer`] = name;
    }),
    lens.on("embeddingProviderChanged", ({ name }) => {
      attributes[`${PREFIX}embedding_mode`] = name ? "embeddings" : "terms";
    }),
    lens.on("reportGenerated", record),
    lens.on("patternActivated", ({ pattern }) =>
      log("WARN", "pattern.activated", { pattern: pattern.name, severity: pattern.severity }),
    ),
    lens.on("budgetViolation", (violation) => log("WARN", "budget.violated", violation)),
    lens.on("patternResolved", ({ name }) => log("INFO", "pattern.resolved", { pattern: name })),
    lens.on("taskChanged", ({ transition }) => log("INFO", "task.changed", { transition })),
    lens.on("stateDisposed", () => log("INFO", "instance.disposed")),
    ...Object.entries(COUNTERS).map(([event, name]) => {
      const counter = meter.createCounter(PREFIX + name);
      return lens.on(event as keyof typeof COUNTERS, () => counter.add(1, { ...attributes }));
    }),
  ];
  return () => stops.forEach((stop) => stop());
}

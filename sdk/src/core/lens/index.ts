export * from "./errors.ts";
export type { LensEvents } from "./events.ts";
export { ContextLens } from "./lens.ts";
export type { LensSnapshot } from "./persistence.ts";
export type { PlanOptions } from "./plan.ts";
export type {
  Candidate,
  Capacity,
  DiagnosticSnapshot,
  EvictionPlan,
  Pattern,
  QualityReport,
  Scores,
} from "./reports.ts";
export type { LensConfig } from "./state.ts";
export type {
  CustomPattern,
  EmbeddingProvider,
  Group,
  Protection,
  Segment,
  SegmentOptions,
  Task,
  Tokenizer,
} from "./types.ts";

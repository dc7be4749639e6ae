// The one definition of each report. Their types and their JSON Schemas both come from it.
import { count, flag, type Infer, list, number, object, oneOf, orNull, score, text } from "./schema.ts";

export const SCHEMA_VERSION = "1.0.0";
export const SCORE_NAMES = ["coherence", "density", "relevance", "continuity"] as const;
/** By priority. */
export const PATTERN_NAMES = ["collapse", "saturation", "gap", "erosion", "fracture"] as const;
export const SEVERITIES = ["watch", "warning", "critical"] as const;
export const STRATEGIES = ["default", "saturation", "erosion", "gap", "collapse"] as const;
export const TRANSITIONS = ["new", "same", "refinement", "change", "clear"] as const;

export type PatternName = (typeof PATTERN_NAMES)[number];
export type Severity = (typeof SEVERITIES)[number];
export type Strategy = (typeof STRATEGIES)[number];

const severity = oneOf(...SEVERITIES);
const strategy = oneOf(...STRATEGIES);
const fourScores = { coherence: score, density: score, relevance: score, continuity: score };
const fiveDeltas = { coherence: number, density: number, relevance: number, continuity: number, composite: number };
const scores = object(fourScores);
const direction = oneOf("worsening", "stable", "improving");
const head = { schemaVersion: text, timestamp: number };

const capacity = object({
  capacity: count,
  totalActiveTokens: count,
  utilization: number,
  headroom: number,
  pinnedTokens: count,
  seedTokens: count,
  managedTokens: count,
  availableCapacity: number,
});

const segmentScore = object({
  segmentId: text,
  ...fourScores,
  composite: score,
  tokenCount: count,
  redundancy: orNull(object({ maxSimilarity: score, mostSimilarSegmentId: text, sameOrigin: flag })),
  groupId: orNull(text),
});

const remedy = object({ action: text, description: text, segmentIds: list(text) });

const pattern = object({
  name: text,
  severity,
  activatedAt: number,
  currentSince: number,
  duration: number,
  trending: direction,
  signature: object({ score: text, value: number, threshold: orNull(number), utilization: number }),
  explanation: text,
  remediation: list(remedy),
  compoundContext: orNull(object({ compound: text, coPatterns: list(text), strategy })),
});

const loss = object({
  type: oneOf("eviction", "compaction", "restoration", "recorded"),
  segmentId: orNull(text),
  timestamp: number,
  cost: score,
});

const taskState = object({
  state: oneOf("active", "unset"),
  description: orNull(text),
  lastTransition: orNull(oneOf(...TRANSITIONS)),
  gracePeriodActive: flag,
  stale: flag,
});

export const qualityReport = object({
  ...head,
  reportId: text,
  segmentCount: count,
  windowScores: orNull(scores),
  rawScores: orNull(scores),
  composite: orNull(score),
  baseline: orNull(object({ ...fourScores, capturedAt: number, segmentCount: count })),
  capacity,
  tokenizer: text,
  embeddingMode: oneOf("terms", "embeddings", "mixed"),
  segments: list(segmentScore),
  groups: list(
    object({
      groupId: text,
      memberCount: count,
      tokenCount: count,
      coherence: score,
      composite: score,
      integrityWarning: flag,
    }),
  ),
  continuity: object({
    evictions: count,
    compactions: count,
    restorations: count,
    tokensLost: number,
    recentEvents: list(loss),
  }),
  trend: orNull(object({ previousReportId: text, ...fiveDeltas, utilization: number })),
  patterns: object({
    patterns: list(pattern),
    patternCount: count,
    highestSeverity: orNull(severity),
    preBaseline: flag,
  }),
  task: taskState,
});

const candidate = object({
  id: text,
  type: oneOf("segment", "group", "tool_exchange"),
  memberIds: list(text),
  tokenCount: count,
  cumulativeTokens: count,
  evictionScore: score,
  tier: text,
  importance: score,
  scores: object({ relevance: score, density: score, bridge: score, recency: score }),
  impact: object({ continuityLoss: score }),
  recommendation: oneOf("evict", "compact"),
  compaction: orNull(object({ targetTokens: count, savings: count })),
  reason: text,
});

export const evictionPlan = object({
  ...head,
  planId: text,
  reportId: orNull(text),
  strategy,
  target: object({ tokens: count, utilizationBefore: number, utilizationAfter: number }),
  candidates: list(candidate),
  candidateCount: count,
  totalReclaimable: count,
  targetMet: flag,
  shortfall: count,
  shortfallReason: orNull(text),
  seedsIncluded: flag,
  exhausted: flag,
  qualityImpact: object({
    before: orNull(object({ ...fourScores, composite: score })),
    after: orNull(object({ ...fourScores, composite: score })),
  }),
  patterns: list(text),
});

const reportLine = object({
  reportId: text,
  timestamp: number,
  scores: orNull(scores),
  composite: orNull(score),
  utilization: number,
  patternCount: count,
});

export const diagnosticSnapshot = object({
  ...head,
  latestReport: orNull(qualityReport),
  reportHistory: object({
    reports: list(reportLine),
    trend: orNull(
      object({
        coherence: direction,
        density: direction,
        relevance: direction,
        continuity: direction,
        composite: direction,
      }),
    ),
    jumps: list(
      object({
        reportId: text,
        score: text,
        delta: number,
        likelyCause: orNull(oneOf("taskChange", "bulkEviction", "providerSwitch", "bulkAdd")),
      }),
    ),
  }),
  patternSummary: list(object({ name: text, active: flag, activations: count, peakSeverity: severity })),
  timeline: list(object({ timestamp: number, event: text, subject: orNull(text) })),
  performance: list(object({ operation: text, calls: count, totalMs: number, maxMs: number, violations: count })),
  providers: object({ tokenizer: text, embedder: orNull(text), pendingEmbeddings: count }),
  counts: object({ active: count, evicted: count, groups: count }),
  taskState: object({
    current: taskState,
    history: list(object({ type: oneOf(...TRANSITIONS), timestamp: number, description: orNull(text) })),
  }),
  continuityLedger: list(loss),
  warnings: list(object({ timestamp: number, message: text })),
});

export type Scores = Infer<typeof scores>;
export type Capacity = Infer<typeof capacity>;
export type SegmentScore = Infer<typeof segmentScore>;
export type Remedy = Infer<typeof remedy>;
export type Pattern = Infer<typeof pattern>;
export type LossEvent = Infer<typeof loss>;
export type TaskState = Infer<typeof taskState>;
export type QualityReport = Infer<typeof qualityReport>;
export type Candidate = Infer<typeof candidate>;
export type EvictionPlan = Infer<typeof evictionPlan>;
export type DiagnosticSnapshot = Infer<typeof diagnosticSnapshot>;

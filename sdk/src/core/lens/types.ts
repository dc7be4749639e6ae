import type { PatternName, QualityReport, Remedy, Severity, Strategy } from "./reports.ts";

export type Protection = "default" | `priority(${number})` | "seed" | "pinned";

export interface SegmentOptions {
  /** Defaults to one made from the content. */
  id?: string;
  protection?: Protection;
  /** From 0 to 1. Defaults to 0.5. */
  importance?: number;
  /** Who speaks. Scores are better with it: a tool's result need not follow from what came before. */
  role?: "system" | "user" | "assistant" | "tool";
  /** The calls that it makes or answers. Segments that share one are evicted and restored together. */
  toolCallIds?: string[];
  origin?: string;
  tags?: string[];
  /** In place of the tokenizer's count, until the content changes. */
  tokenCount?: number;
}

export interface Segment extends Required<Omit<SegmentOptions, "role" | "origin">> {
  /** Null once evicted, if `retainEvictedContent` is off. */
  content: string | null;
  role: SegmentOptions["role"] | null;
  origin: string | null;
  state: "active" | "evicted";
  groupId: string | null;
  createdAt: number;
  updatedAt: number;
}

export interface Group {
  id: string;
  memberIds: string[];
  protection: Protection;
  importance: number;
}

export interface Task {
  description: string;
  keywords?: string[];
  relatedOrigins?: string[];
  relatedTags?: string[];
}

export interface Tokenizer {
  name: string;
  count(text: string): number;
  countBatch?(texts: string[]): number[];
}

type Vector = ArrayLike<number>;

export interface EmbeddingProvider {
  name: string;
  embed(text: string): Vector | Promise<Vector>;
  embedBatch?(texts: string[]): Vector[] | Promise<Vector[]>;
  /** The cosines of unrelated texts and of closely related ones, which differ by model. Defaults to 0.15 and 0.5. */
  range?: [unrelated: number, related: number];
}

export interface CustomPattern {
  name: string;
  description: string;
  /** The signal, or null if the pattern is absent. The report has the built-in patterns only. */
  detect(report: QualityReport): number | null;
  severity(report: QualityReport, previous: Severity | null): Severity;
  explanation(report: QualityReport): string;
  remediation(report: QualityReport): Remedy[];
  strategyHint?: Strategy;
  /** Lower comes first. The built-in ones are 1 to 5, and the default is 1,000. */
  priority?: number;
}

export type Thresholds = Record<Severity, number>;

/** The part of a lens's configuration that is data. */
export interface Settings {
  capacity: number;
  retainEvictedContent: boolean;
  pinnedCeilingRatio: number;
  patternThresholds: Partial<Record<PatternName, Partial<Thresholds>>>;
  suppressedPatterns: string[];
  hysteresisMargin: number;
  /** How many embeddings are kept by text, beside those of the segments. */
  embeddingCacheSize: number;
}

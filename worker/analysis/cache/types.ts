// What a step's summary keeps of how the provider's prompt cache served it.
import type { StatedMiss } from "../../formats/types.ts";
import type { Evidence } from "../findings/evidence.ts";

export const CHANGE_KINDS = [
  "model_changed",
  "tool_order",
  "tools_changed",
  "system_changed",
  "setting_changed",
  "history_changed",
] as const;
export type ChangeKind = (typeof CHANGE_KINDS)[number];

export const CHANGE_HOWS = ["edited", "added", "removed", "moved"] as const;

export interface PrefixChange extends Pick<Evidence, "path" | "offset" | "before" | "after"> {
  kind: ChangeKind;
  how: (typeof CHANGE_HOWS)[number];
  /** The first block of the later request that it invalidates. */
  at: number;
  /** For an edit: how many of the block's characters from there on the earlier request had too. */
  reusable?: number;
  /** Whether the edit is a short one to a number, as a clock or an id makes. */
  volatile?: boolean;
  /** Set if that number is a time or an id, which no person would edit. */
  isStamp?: true;
}

export interface CostedChange extends PrefixChange {
  /** The tokens that it would cost by itself. */
  tokens: number;
}

/** Why there was no entry to read, whether or not the prefix changed. */
export const MISSES = [
  "expired",
  "too_short",
  "no_marker",
  "marker_too_far",
  "concurrent",
  "edited_by_provider",
  "stated_by_provider",
  "unexplained",
] as const;
export type Miss = (typeof MISSES)[number];

/** What the provider's cached token count says of our reading. */
export const REPORTS = ["confirmed", "contradicted", "not_reported"] as const;

export interface CacheVerdict {
  /** The index of the step compared with. */
  from: number;
  changes: CostedChange[];
  /** How many changes there are past those that are kept. */
  more?: number;
  miss?: Miss;
  /** The provider's own reason, if the request asked for one. */
  statedMiss?: StatedMiss;
  report: (typeof REPORTS)[number];
  /** Tokens that a hit would have read from the cache, and that were billed in full. */
  rebilled: number;
  /** In US dollars, over the price of a hit. */
  cost?: number;
  /** An estimate of the prefix that the two requests have in common. */
  stable: number;
  /** The fewest tokens that the model caches. */
  minimum: number;
  lifetimeMs: number;
  /** Set if the model caches only up to a marker. */
  needsMarkers?: true;
}

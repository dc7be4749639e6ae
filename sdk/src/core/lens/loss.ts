import { lossShareOf, isLasting, type Weighed, worthOf } from "./continuity.ts";
import type { Segment } from "./types.ts";
import type { Entry, Window } from "./window.ts";

/** A seed is a foundation, whatever importance it was given. */
const SEED_IMPORTANCE = 0.9;

export const weigh = (window: Window, segment: Segment): Weighed => ({
  tokenCount: segment.tokenCount,
  importance: Math.max(window.importanceOf(segment), window.protectionOf(segment) === "seed" ? SEED_IMPORTANCE : 0),
});

export const totalWorth = (window: Window, entries: Entry[]): number =>
  entries.reduce((sum, { segment }) => sum + worthOf(weigh(window, segment)), 0);

/** Content that is off the task costs a third less to lose, unless it is important, and a repeat costs nothing. */
export const lossOf = (lost: Weighed, total: number, relevance: number, redundancy: number): number =>
  lossShareOf(lost, total) * (isLasting(lost) ? 1 : (2 + relevance) / 3) * (1 - redundancy);

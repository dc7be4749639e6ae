// The four scores of a window and of its segments. docs/context-quality.md has the formulas and their measurement.
import { mean } from "./lists.ts";
import type { Providers, Reading } from "./providers.ts";
import type { Repeat } from "./repeats.ts";
import type { Scores } from "./reports.ts";
import type { Segment, Task } from "./types.ts";
import type { Entry, Window } from "./window.ts";

/** The share of terms at which two turns are fully connected, and at which a turn is fully on task. */
export const CONNECTED = 0.3;
const ON_TASK = 0.45;
/** Unrelated turns connect about this well by chance. */
const CHANCE = 0.3;
/** A text with fewer terms says too little to be on or off a subject. */
const FEWEST_TERMS = 3;
const FEWEST_TERMS_ON_TASK = 6;

export const clamp = (value: number): number => Math.max(0, Math.min(1, value));

export const compositeOf = ({ coherence, density, relevance, continuity }: Scores): number =>
  coherence ** 0.25 * density ** 0.2 * relevance ** 0.3 * continuity ** 0.25;

/** The part of a lens's state that scoring reads. */
export interface ScoringState {
  window: Window;
  providers: Providers;
  task: (Required<Task> & { reading: Reading; patterns: RegExp[] }) | undefined;
}

export const roleOf = ({ role, origin }: Segment): string | null =>
  role ?? (origin?.startsWith("tool") ? "tool" : origin);

/** For each segment, how it connects to the better of the two turns before it. Undefined where that says nothing. */
function connections({ providers }: ScoringState, entries: Entry[]): (number | undefined)[] {
  let last: Reading | undefined;
  let beforeLast: Reading | undefined;
  return entries.map(({ segment, reading }) => {
    const role = roleOf(segment);
    if (role === "system" || reading!.terms.size < FEWEST_TERMS) return undefined;
    let link = last && role !== "tool" ? providers.relate(reading!, last, CONNECTED) : undefined;
    if (link !== undefined && link < 1 && beforeLast)
      link = Math.max(link, providers.relate(reading!, beforeLast, CONNECTED));
    beforeLast = last;
    last = reading;
    return link;
  });
}

/** How near a segment's text is to the task. */
export function closeness({ providers, task }: ScoringState, { segment, reading }: Entry): number {
  if (!task) return 1;
  const similarity = providers.relate(reading!, task.reading, ON_TASK);
  return task.patterns.length === 0 ? similarity : Math.max(similarity, keywordShare(task.patterns, segment));
}

const keywordShare = (patterns: RegExp[], { content }: Segment): number =>
  patterns.filter((pattern) => pattern.test(content!)).length / patterns.length;

/** `recency` is from 0 for the oldest segment to 1 for the newest. */
export function relevanceOf(
  state: ScoringState,
  entry: Entry,
  recency: number,
  near = closeness(state, entry),
): number {
  const { window, task } = state;
  const { segment } = entry;
  const protection = window.protectionOf(segment);
  if (!task || protection === "pinned") return 1;
  const { patterns, relatedOrigins, relatedTags } = task;
  const tagged = relatedTags.filter((tag) => segment.tags.includes(tag)).length / (relatedTags.length || 1);
  // A signal that the task does not give falls back on the text.
  const keyword = patterns.length > 0 ? keywordShare(patterns, segment) : near;
  let metadata = relatedOrigins.length + relatedTags.length > 0 ? tagged : near;
  if (relatedOrigins.includes(segment.origin ?? "")) metadata = 1;
  const relevance = 0.45 * near + 0.1 * keyword + 0.1 * metadata + 0.2 * recency + 0.15 * window.importanceOf(segment);
  return clamp(Math.max(relevance, protection === "seed" ? 0.3 : 0));
}

/** A healthy run wanders, so the window is as relevant as its best quarter. */
function windowRelevance({ task }: ScoringState, entries: Entry[], near: number[]): number {
  if (!task || (task.reading.terms.size < FEWEST_TERMS && task.patterns.length === 0 && !task.reading.vector)) return 1;
  const opening = task.reading.shingles[0];
  const judged = [...entries.keys()].filter((at) => {
    const { segment, reading } = entries[at]!;
    // The task's own message proves nothing about the rest.
    const isTask = reading!.shingles[0] === opening && roleOf(segment) !== "assistant";
    return !isTask && roleOf(segment) !== "tool" && reading!.terms.size >= FEWEST_TERMS_ON_TASK;
  });
  // Instructions serve every task, so by themselves they are no sign of a gap.
  if (judged.every((at) => roleOf(entries[at]!.segment) === "system")) return 1;
  const values = judged.map((at) => near[at]!).sort((a, b) => b - a);
  return mean(values.slice(0, Math.ceil(values.length / 4)));
}

export interface Measures {
  /** Null for an empty window. */
  scores: Scores | null;
  /** For each segment. */
  coherence: number[];
  relevance: number[];
  /** How many turns the window's coherence rests on. */
  links: number;
}

export const recencyAt = (index: number, length: number): number => (length > 1 ? index / (length - 1) : 1);

export function measure(state: ScoringState, entries: Entry[], repeats: Repeat[], continuity: number): Measures {
  const links = connections(state, entries);
  const known = links.filter((link) => link !== undefined);
  const near = entries.map((entry) => closeness(state, entry));
  let tokens = 0;
  let repeated = 0;
  entries.forEach(({ segment }, at) => {
    tokens += segment.tokenCount;
    repeated += segment.tokenCount * repeats[at]!.share;
  });
  const scores = {
    coherence: known.length === 0 ? 1 : clamp((mean(known) - CHANCE) / (1 - CHANCE)),
    density: clamp(1 - repeated / (tokens || 1)),
    relevance: windowRelevance(state, entries, near),
    continuity,
  };
  return {
    scores: entries.length > 0 ? scores : null,
    links: known.length,
    coherence: links.map((link) => link ?? 1),
    relevance: entries.map((entry, at) => relevanceOf(state, entry, recencyAt(at, entries.length), near[at])),
  };
}

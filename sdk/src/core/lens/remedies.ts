import type { PatternName, QualityReport, Remedy, SegmentScore } from "./reports.ts";

const NAMED = 5;

const percent = (share: number): string => `${Math.round(100 * share)}%`;

export function explain(name: PatternName, value: number, recentLoss: number): string {
  return {
    collapse: `The window has lost ${percent(1 - value)} of what it held, by importance${recentLoss > 0.005 ? `, and ${percent(recentLoss)} just now` : ""}.`,
    saturation: `The window is ${percent(value)} full.`,
    gap: `Little in the window is about the task: relevance is ${value.toFixed(2)}.`,
    erosion: `${percent(1 - value)} of a window that is filling up repeats earlier content.`,
    fracture: `Many turns do not follow from those before them: coherence is ${value.toFixed(2)}.`,
  }[name];
}

export function remediesFor(
  name: PatternName,
  { segments, groups }: QualityReport,
  evictedIds: string[],
  pinnedIds: Set<string>,
): Remedy[] {
  const worst = (harm: (segment: SegmentScore) => number): string[] =>
    segments
      .filter((each) => harm(each) > 0 && !pinnedIds.has(each.segmentId))
      .sort((a, b) => harm(b) - harm(a))
      .slice(0, NAMED)
      .map(({ segmentId }) => segmentId);
  const remedy = (action: string, description: string, segmentIds: string[] = []): Remedy => ({
    action,
    description,
    segmentIds,
  });
  switch (name) {
    case "collapse":
      return [
        remedy("restore", "Bring back what mattered most of what was evicted.", evictedIds.slice(0, NAMED)),
        remedy("slowEviction", "Evict less at a time, and summarise in place of dropping."),
      ];
    case "saturation":
      return [
        remedy("evict", "Apply an eviction plan."),
        remedy(
          "compact",
          "Summarise the largest segments.",
          worst(({ tokenCount }) => tokenCount),
        ),
        remedy("increaseCapacity", "Use a model with a larger window."),
      ];
    case "gap":
      return [
        remedy(
          "evict",
          "Evict what is furthest from the task.",
          worst(({ relevance, tokenCount }) => (0.5 - relevance) * tokenCount),
        ),
        remedy("updateTask", "If the work has moved on, set the new task."),
      ];
    case "erosion":
      return [
        remedy(
          "deduplicate",
          "Evict the segments that repeat earlier ones.",
          // What little is new in a near copy can be the point of it, as in a file that is read again after an edit.
          worst(({ density, tokenCount }) => (density === 0 ? tokenCount : 0)),
        ),
        remedy(
          "compact",
          "Cut the repeated parts from those that partly do.",
          worst(({ density, tokenCount }) => (density > 0 && density < 0.5 ? tokenCount : 0)),
        ),
      ];
    case "fracture":
      return [
        remedy(
          "reorder",
          "Keep each subject's turns together, or give it a context of its own.",
          worst(({ coherence }) => 0.5 - coherence),
        ),
        remedy(
          "dissolve",
          "Dissolve groups whose members are unrelated.",
          groups
            .filter((group) => group.integrityWarning)
            .slice(0, NAMED)
            .map(({ groupId }) => groupId),
        ),
      ];
  }
}

// The five ways in which a window degrades, their compounds, and the caller's own patterns.
import {
  PATTERN_NAMES,
  type Pattern,
  type PatternName,
  type QualityReport,
  SEVERITIES,
  type Severity,
  type Strategy,
} from "./reports.ts";
import { explain, remediesFor } from "./remedies.ts";
import type { CustomPattern, Settings, Thresholds } from "./types.ts";

export const THRESHOLDS: Record<PatternName, Thresholds> = {
  collapse: { watch: 0.7, warning: 0.5, critical: 0.3 },
  saturation: { watch: 0.75, warning: 0.85, critical: 0.95 },
  gap: { watch: 0.6, warning: 0.4, critical: 0.3 },
  erosion: { watch: 0.7, warning: 0.5, critical: 0.3 },
  fracture: { watch: 0.6, warning: 0.4, critical: 0.2 },
};

const SIGNALS = {
  collapse: "continuity",
  saturation: "utilization",
  gap: "relevance",
  erosion: "density",
  fracture: "coherence",
} as const;

/** Waste matters only as the window fills. This is the utilization that each severity needs, where -1 means none. */
const NEEDED_UTILIZATION: Partial<Record<PatternName, number[]>> = { gap: [-1, 0.6, 0.8], erosion: [0.7, 0.8, 0.9] };

/** A fall this large since the last report adds a level. */
const PLUNGE: Partial<Record<PatternName, number>> = { collapse: 0.1, gap: 0.15, erosion: 0.15, fracture: 0.15 };
/** Evictions that cost more than this since the last report make collapse at least a warning. */
const COSTLY_EVICTION = 0.15;
/** A signal that moves by more than this twice in a row has a trend. */
const MOVE = 0.03;
/** With fewer segments, coherence and relevance rest on too few pairs to warn on. */
export const FEWEST_SEGMENTS = 8;
/** With fewer segments, fracture is not reported at all. */
export const FEWEST_WATCHED = 6;
/** With fewer turns that could be compared, fracture is only watched. */
const FEWEST_LINKS = 4;

/** Patterns that mean more together. A pattern that is in several compounds is given the last. */
const COMPOUNDS: { compound: string; needs: (PatternName | "any")[]; strategy: Strategy }[] = [
  { compound: "fullOfJunk", needs: ["saturation", "erosion"], strategy: "erosion" },
  { compound: "fullOfWrongThings", needs: ["saturation", "gap"], strategy: "gap" },
  { compound: "scatteredAndIrrelevant", needs: ["fracture", "gap"], strategy: "gap" },
  { compound: "lossDominates", needs: ["collapse", "any"], strategy: "collapse" },
  { compound: "pressureLoop", needs: ["collapse", "saturation"], strategy: "collapse" },
  { compound: "triplePressure", needs: ["saturation", "erosion", "gap"], strategy: "gap" },
];

interface Tracked {
  /** 0 for absent, then the severities. `base` is before any escalation, and is what hysteresis holds. */
  level: number;
  base: number;
  activatedAt: number;
  since: number;
  /** The last three signals, with higher being better. */
  values: number[];
  /** For a custom pattern: what was last shown, and whether its signal has been absent once. */
  shown?: Pattern;
  isFading?: boolean;
}

export type PatternStates = Record<string, Tracked>;

export interface Observed {
  /** Without its patterns. */
  report: QualityReport;
  settings: Settings;
  custom: CustomPattern[];
  recentLoss: number;
  evictedIds: string[];
  pinnedIds: Set<string>;
  /** How many turns the coherence rests on. */
  links: number;
  warn(this: void, message: string): void;
}

// A level is 0 for a pattern that is absent, and otherwise one more than the index of its severity.
const WATCH = 1;
const WARNING = 2;
const CRITICAL = 3;

const thresholdsOf = (name: PatternName, settings: Settings): Thresholds => ({
  ...THRESHOLDS[name],
  ...settings.patternThresholds[name],
});

/** The highest level that there is enough evidence for. */
function highestLevel(name: PatternName, { report, links }: Observed): number {
  const isShort = report.segmentCount < FEWEST_SEGMENTS;
  if (name === "fracture" && report.segmentCount < FEWEST_WATCHED) return 0;
  if (name === "fracture" && (isShort || links < FEWEST_LINKS)) return WATCH;
  if (name === "gap" && (isShort || report.task.gracePeriodActive)) return WATCH;
  return CRITICAL;
}

function levelOf(name: PatternName, observed: Observed, previous: number): Pick<Tracked, "base" | "level"> {
  const { report, settings, recentLoss } = observed;
  const { windowScores, trend, task } = report;
  const { utilization } = report.capacity;
  const signal = SIGNALS[name];
  if (!windowScores || (name === "gap" && task.state === "unset")) return { base: 0, level: 0 };
  const thresholds = thresholdsOf(name, settings);
  const levelWithin = (margin: number): number =>
    1 +
    SEVERITIES.findLastIndex((severity, at) =>
      signal === "utilization"
        ? utilization > thresholds[severity] - margin
        : windowScores[signal] < thresholds[severity] + margin &&
          utilization > (NEEDED_UTILIZATION[name]?.[at] ?? -1) - margin,
    );
  // Worsening shows at once. Easing has to clear the threshold by the margin.
  const base = Math.max(levelWithin(0), Math.min(previous, levelWithin(settings.hysteresisMargin)));

  let level = base;
  const fall = -(trend?.[signal] ?? 0);
  if (base > 0 && fall > (PLUNGE[name] ?? Infinity)) level = Math.min(CRITICAL, base + 1);
  if (name === "collapse" && recentLoss > COSTLY_EVICTION) level = Math.max(level, WARNING);
  // A window is watched early if, at its present rate, it would pass the threshold within three reports.
  if (name === "saturation" && trend && utilization + 3 * Math.max(0, trend.utilization) > thresholds.watch)
    level = Math.max(level, WATCH);
  const highest = highestLevel(name, observed);
  return { base: Math.min(base, highest), level: Math.min(level, highest) };
}

function track(was: Tracked | undefined, levels: Pick<Tracked, "base" | "level">, value: number, now: number): Tracked {
  return {
    ...levels,
    activatedAt: was?.level ? was.activatedAt : now,
    since: was?.level === levels.level ? was.since : now,
    values: [...(was?.values ?? []), value].slice(-3),
  };
}

/** With fewer than three values the moves are NaN, and the trend is stable. */
function trendOf([oldest = NaN, middle = NaN, newest = NaN]: number[]): Pattern["trending"] {
  const moves = [middle - oldest, newest - middle];
  if (moves.every((move) => move > MOVE)) return "improving";
  if (moves.every((move) => move < -MOVE)) return "worsening";
  return "stable";
}

function timing(
  { level, activatedAt, since, values }: Tracked,
  now: number,
): Pick<Pattern, "severity" | "activatedAt" | "currentSince" | "duration" | "trending" | "compoundContext"> {
  return {
    severity: SEVERITIES[level - 1]!,
    activatedAt,
    currentSince: since,
    duration: now - activatedAt,
    trending: trendOf(values),
    compoundContext: null,
  };
}

function addCompounds(patterns: Pattern[]): void {
  const names = patterns.map(({ name }) => name);
  for (const { compound, needs, strategy } of COMPOUNDS) {
    if (names.length < 2 || !needs.every((name) => name === "any" || names.includes(name))) continue;
    const members = patterns.filter(({ name }) => needs.includes("any") || needs.includes(name as PatternName));
    for (const member of members)
      member.compoundContext = {
        compound,
        coPatterns: members.flatMap(({ name }) => (name === member.name ? [] : name)),
        strategy,
      };
  }
}

function trackCustom(custom: CustomPattern, was: Tracked | undefined, report: QualityReport): Tracked | undefined {
  const value = custom.detect(report);
  // A custom pattern has no margin against flapping, so it is resolved only when it is absent twice in a row.
  if (value == null) return was?.level && !was.isFading ? { ...was, isFading: true } : undefined;
  const level = 1 + SEVERITIES.indexOf(custom.severity(report, was?.shown?.severity ?? null));
  if (level === 0 || !Number.isFinite(value))
    throw new TypeError("detect must give a number or null, and severity a severity");
  const tracked = track(was, { level, base: level }, -value, report.timestamp);
  const signature = { score: custom.name, value, threshold: null, utilization: report.capacity.utilization };
  const words = { explanation: custom.explanation(report), remediation: custom.remediation(report) };
  return { ...tracked, shown: { name: custom.name, ...timing(tracked, report.timestamp), signature, ...words } };
}

export const summarise = (patterns: Pattern[], preBaseline: boolean): QualityReport["patterns"] => ({
  patterns,
  patternCount: patterns.length,
  highestSeverity:
    SEVERITIES.findLast((severity: Severity) => patterns.some((each) => each.severity === severity)) ?? null,
  preBaseline,
});

/** The active patterns by priority, and the states to give to the next call. `previous` is left as it is. */
export function detect(observed: Observed, previous: PatternStates): { patterns: Pattern[]; states: PatternStates } {
  const { report, settings } = observed;
  const { timestamp: now, capacity } = report;
  const states: PatternStates = {};
  const builtIn = PATTERN_NAMES.filter((name) => !settings.suppressedPatterns.includes(name)).flatMap(
    (name): Pattern[] => {
      const score = SIGNALS[name];
      const value = score === "utilization" ? capacity.utilization : (report.windowScores?.[score] ?? 1);
      const levels = levelOf(name, observed, previous[name]?.base ?? 0);
      const tracked = track(previous[name], levels, score === "utilization" ? -value : value, now);
      states[name] = tracked;
      if (tracked.level === 0) return [];
      const threshold = thresholdsOf(name, settings)[SEVERITIES[Math.max(0, tracked.base - 1)]!];
      const signature = { score, value, threshold, utilization: capacity.utilization };
      return [
        {
          name,
          ...timing(tracked, now),
          signature,
          explanation: explain(name, value, observed.recentLoss),
          remediation: remediesFor(name, report, observed.evictedIds, observed.pinnedIds),
        },
      ];
    },
  );
  addCompounds(builtIn);

  const seen = { ...report, patterns: summarise(builtIn, report.patterns.preBaseline) };
  const ranked = builtIn.map((pattern) => ({
    priority: 1 + PATTERN_NAMES.indexOf(pattern.name as PatternName),
    pattern,
  }));
  for (const custom of observed.custom.filter(({ name }) => !settings.suppressedPatterns.includes(name))) {
    let tracked = Object.hasOwn(previous, custom.name) ? previous[custom.name] : undefined;
    try {
      tracked = trackCustom(custom, tracked, seen);
    } catch (error) {
      observed.warn(`The pattern ${custom.name} threw, and keeps its state: ${String(error)}`);
    }
    if (!tracked?.shown) continue;
    states[custom.name] = tracked;
    ranked.push({
      priority: custom.priority ?? 1000,
      pattern: { ...tracked.shown, duration: now - tracked.activatedAt },
    });
  }
  ranked.sort((a, b) => a.priority - b.priority);
  return { patterns: ranked.map(({ pattern }) => pattern), states };
}

/** The eviction strategy of the compound with the most patterns, or else of the first pattern. */
export function strategyFor(patterns: Pattern[], custom: CustomPattern[]): Strategy {
  const [widest] = patterns
    .flatMap(({ compoundContext }) => compoundContext ?? [])
    .sort((a, b) => b.coPatterns.length - a.coPatterns.length);
  if (widest) return widest.strategy;
  const name = patterns[0]?.name ?? "fracture";
  const customPattern = custom.find((each) => each.name === name);
  if (customPattern) return customPattern.strategyHint ?? "default";
  // Every other built-in pattern has a strategy of the same name.
  return name === "fracture" ? "default" : (name as Strategy);
}

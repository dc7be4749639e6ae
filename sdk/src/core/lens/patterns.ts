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

/** Waste matters only as the window fills: the utilization that each severity needs. */
const NEEDED: Partial<Record<PatternName, number[]>> = { gap: [-1, 0.6, 0.8], erosion: [0.7, 0.8, 0.9] };

/** A fall this large since the last report adds a level. */
const PLUNGE: Partial<Record<PatternName, number>> = { collapse: 0.1, gap: 0.15, erosion: 0.15, fracture: 0.15 };
const COSTLY_EVICTION = 0.15;
const MOVE = 0.03;
/** With fewer segments, coherence and relevance rest on too few pairs to warn on. */
export const FEWEST_SEGMENTS = 8;
const FEWEST_WATCHED = 6;
const FEWEST_LINKS = 4;

/** Later rows override earlier ones. */
const COMPOUNDS: [name: string, needs: (PatternName | "any")[], Strategy][] = [
  ["fullOfJunk", ["saturation", "erosion"], "erosion"],
  ["fullOfWrongThings", ["saturation", "gap"], "gap"],
  ["scatteredAndIrrelevant", ["fracture", "gap"], "gap"],
  ["lossDominates", ["collapse", "any"], "collapse"],
  ["pressureLoop", ["collapse", "saturation"], "collapse"],
  ["triplePressure", ["saturation", "erosion", "gap"], "gap"],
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

function levelOf(
  name: PatternName,
  { report, settings, recentLoss, links }: Observed,
  previous: number,
): Pick<Tracked, "base" | "level"> {
  const { windowScores, trend, task, segmentCount } = report;
  const { utilization } = report.capacity;
  const signal = SIGNALS[name];
  if (!windowScores || (name === "gap" && task.state === "unset")) return { base: 0, level: 0 };
  const thresholds = { ...THRESHOLDS[name], ...settings.patternThresholds[name] };
  const reached = (margin: number): number =>
    1 +
    SEVERITIES.findLastIndex((severity, at) =>
      signal === "utilization"
        ? utilization > thresholds[severity] - margin
        : windowScores[signal] < thresholds[severity] + margin && utilization > (NEEDED[name]?.[at] ?? -1) - margin,
    );
  // Worsening shows at once. Easing has to clear the threshold by the margin.
  const base = Math.max(reached(0), Math.min(previous, reached(settings.hysteresisMargin)));
  let level = base > 0 && -(trend?.[signal] ?? 0) > (PLUNGE[name] ?? Infinity) ? Math.min(3, base + 1) : base;
  if (name === "collapse" && recentLoss > COSTLY_EVICTION) level = Math.max(level, 2);
  if (name === "saturation" && trend && utilization + 3 * Math.max(0, trend.utilization) > thresholds.watch)
    level = Math.max(level, 1);
  const isShort = segmentCount < FEWEST_SEGMENTS;
  const isUnsure =
    name === "fracture" ? isShort || links < FEWEST_LINKS : name === "gap" && (isShort || task.gracePeriodActive);
  const most = name === "fracture" && segmentCount < FEWEST_WATCHED ? 0 : isUnsure ? 1 : 3;
  return { base: Math.min(base, most), level: Math.min(level, most) };
}

function track(was: Tracked | undefined, levels: Pick<Tracked, "base" | "level">, value: number, now: number): Tracked {
  return {
    ...levels,
    activatedAt: was?.level ? was.activatedAt : now,
    since: was?.level === levels.level ? was.since : now,
    values: [...(was?.values ?? []), value].slice(-3),
  };
}

function timing(
  { level, activatedAt, since, values: [a = NaN, b = NaN, c = NaN] }: Tracked,
  now: number,
): Pick<Pattern, "severity" | "activatedAt" | "currentSince" | "duration" | "trending" | "compoundContext"> {
  const trending =
    Math.min(b - a, c - b) > MOVE ? "improving" : Math.max(b - a, c - b) < -MOVE ? "worsening" : "stable";
  return {
    severity: SEVERITIES[level - 1]!,
    activatedAt,
    currentSince: since,
    duration: now - activatedAt,
    trending,
    compoundContext: null,
  };
}

function addCompounds(patterns: Pattern[]): void {
  const names = patterns.map(({ name }) => name);
  for (const [compound, needs, strategy] of COMPOUNDS) {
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
  // It takes two absences in a row to resolve one, since it has no margin.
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
export function detect(observed: Observed, previous: PatternStates): [Pattern[], PatternStates] {
  const { report, settings } = observed;
  const { timestamp: now, capacity } = report;
  const states: PatternStates = {};
  const builtIn = PATTERN_NAMES.filter((name) => !settings.suppressedPatterns.includes(name)).flatMap(
    (name): Pattern[] => {
      const score = SIGNALS[name];
      const value = score === "utilization" ? capacity.utilization : (report.windowScores?.[score] ?? 1);
      const tracked = (states[name] = track(
        previous[name],
        levelOf(name, observed, previous[name]?.base ?? 0),
        score === "utilization" ? -value : value,
        now,
      ));
      if (tracked.level === 0) return [];
      const threshold = { ...THRESHOLDS[name], ...settings.patternThresholds[name] }[
        SEVERITIES[Math.max(0, tracked.base - 1)]!
      ];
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
  const ranked = builtIn.map((pattern): [number, Pattern] => [
    1 + PATTERN_NAMES.indexOf(pattern.name as PatternName),
    pattern,
  ]);
  for (const custom of observed.custom.filter(({ name }) => !settings.suppressedPatterns.includes(name))) {
    let tracked = Object.hasOwn(previous, custom.name) ? previous[custom.name] : undefined;
    try {
      tracked = trackCustom(custom, tracked, seen);
    } catch (error) {
      observed.warn(`The pattern ${custom.name} threw, and keeps its state: ${String(error)}`);
    }
    if (!tracked?.shown) continue;
    states[custom.name] = tracked;
    ranked.push([custom.priority ?? 1000, { ...tracked.shown, duration: now - tracked.activatedAt }]);
  }
  return [ranked.sort(([a], [b]) => a - b).map(([, pattern]) => pattern), states];
}

/** That of the widest compound, or else of the first pattern. */
export function strategyFor(patterns: Pattern[], custom: CustomPattern[]): Strategy {
  const [widest] = patterns
    .flatMap(({ compoundContext }) => compoundContext ?? [])
    .sort((a, b) => b.coPatterns.length - a.coPatterns.length);
  const name = patterns[0]?.name ?? "fracture";
  const own = custom.find((each) => each.name === name);
  return (
    widest?.strategy ?? (own ? (own.strategyHint ?? "default") : name === "fracture" ? "default" : (name as Strategy))
  );
}

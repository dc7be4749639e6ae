// Builds the quality report of a window as it is now.
import { continuityOf } from "./continuity.ts";
import { mean } from "./lists.ts";
import { detect, FEWEST_SEGMENTS, type PatternStates, summarise } from "./patterns.ts";
import type { Repeat } from "./repeats.ts";
import { type QualityReport, SCHEMA_VERSION, SCORE_NAMES, type Scores, type SegmentScore } from "./reports.ts";
import { compositeOf, CONNECTED, measure, type Measures } from "./scores.ts";
import type { State } from "./state.ts";
import { taskStateOf } from "./task.ts";
import type { Entry } from "./window.ts";

/** A group with less coherence than this gets a warning. */
const LOOSE_GROUP = 0.3;
/** A segment's score names its likely source when more than this share of it is a repeat. */
const NOTED_REDUNDANCY = 0.5;
/** Each member of a group is compared with this many before it. */
const GROUP_PEERS = 8;

export interface Assessment extends Measures {
  report: QualityReport;
  states: PatternStates;
  entries: Entry[];
  repeats: Repeat[];
}

const eachScore = (value: (name: keyof Scores) => number): Scores =>
  Object.fromEntries(SCORE_NAMES.map((name) => [name, value(name)])) as Scores;

/** The scores as shares of the baseline's. A baseline of too few seeds to have a subject is not used. */
export function relative(raw: Scores | null, baseline: QualityReport["baseline"]): Scores | null {
  if (!raw || !baseline || baseline.segmentCount < FEWEST_SEGMENTS) return raw && { ...raw };
  return eachScore((name) => (baseline[name] > 0 ? Math.min(1, raw[name] / baseline[name]) : raw[name]));
}

function groupCoherence({ window, providers }: State): Map<string, number> {
  const found = new Map<string, number>();
  for (const { id, memberIds } of window.groups.values()) {
    const readings = memberIds
      .map((each) => window.get(each))
      .flatMap(({ segment, reading }) => (segment.state === "active" ? reading! : []));
    const links = readings.flatMap((reading, at) =>
      readings.slice(Math.max(0, at - GROUP_PEERS), at).map((other) => providers.relate(reading, other, CONNECTED)),
    );
    if (readings.length > 0) found.set(id, links.length > 0 ? mean(links) : 1);
  }
  return found;
}

function scoreSegments(
  state: State,
  { entries, repeats, coherence, relevance }: Omit<Assessment, "report" | "states">,
): Pick<QualityReport, "segments" | "groups"> {
  const groups = groupCoherence(state);
  const losses = new Map<string | null, number>();
  for (const { segmentId, cost } of state.memory.ledger.losses)
    losses.set(segmentId, (losses.get(segmentId) ?? 1) * (1 - cost));
  const segments = entries.map(({ segment: { id, tokenCount, groupId, origin } }, at): SegmentScore => {
    const { share, source } = repeats[at]!;
    const scores = {
      coherence: groupId === null ? coherence[at]! : (coherence[at]! + groups.get(groupId)!) / 2,
      density: 1 - share,
      relevance: relevance[at]!,
      continuity: losses.get(id) ?? 1,
    };
    const redundancy =
      source && share > NOTED_REDUNDANCY
        ? {
            maxSimilarity: share,
            mostSimilarSegmentId: source.segment.id,
            sameOrigin: origin !== null && origin === source.segment.origin,
          }
        : null;
    return { segmentId: id, ...scores, composite: compositeOf(scores), tokenCount, redundancy, groupId };
  });
  const members = new Map([...groups.keys()].map((id): [string | null, SegmentScore[]] => [id, []]));
  for (const segment of segments) members.get(segment.groupId)?.push(segment);
  const weakestFirst = (a: { composite: number }, b: { composite: number }): number => a.composite - b.composite;
  return {
    groups: [...groups]
      .map(([groupId, memberCoherence]) => {
        const memberScores = members.get(groupId)!;
        const tokenCount = memberScores.reduce((sum, each) => sum + each.tokenCount, 0);
        return {
          groupId,
          memberCount: memberScores.length,
          tokenCount,
          coherence: memberCoherence,
          composite: mean(memberScores.map((each) => each.composite)),
          integrityWarning: memberCoherence < LOOSE_GROUP,
        };
      })
      .sort(weakestFirst),
    segments: segments.sort(weakestFirst),
  };
}

function embeddingModeOf(entries: Entry[]): QualityReport["embeddingMode"] {
  const embedded = entries.filter(({ reading }) => reading!.vector).length;
  if (embedded === 0) return "terms";
  return embedded === entries.length ? "embeddings" : "mixed";
}

/** Changes nothing, so a plan can look at the present without counting as a report. */
export function assessNow(state: State): Assessment {
  const { window, memory, providers, diagnostics } = state;
  const { ledger, baseline, settings } = memory;
  const entries = window.active;
  const repeats = state.repeats.of(entries);
  const measured = { ...measure(state, entries, repeats, continuityOf(ledger)), entries, repeats };
  const scores = relative(measured.scores, baseline);
  const composite = scores && compositeOf(scores);
  const capacity = window.capacity(settings.capacity);
  const last = diagnostics.journal.reports.at(-1);

  const report: QualityReport = {
    schemaVersion: SCHEMA_VERSION,
    reportId: `report-${memory.reports + 1}`,
    timestamp: Date.now(),
    segmentCount: entries.length,
    windowScores: scores,
    rawScores: measured.scores,
    composite,
    baseline: baseline && { ...baseline },
    capacity,
    tokenizer: providers.tokenizer.name,
    embeddingMode: embeddingModeOf(entries),
    ...scoreSegments(state, measured),
    continuity: { ...ledger.totals, recentEvents: ledger.events.slice(-10).map((event) => ({ ...event })) },
    trend:
      scores && last?.scores
        ? {
            previousReportId: last.reportId,
            ...eachScore((name) => scores[name] - last.scores![name]),
            composite: composite! - last.composite!,
            utilization: capacity.utilization - last.utilization,
          }
        : null,
    patterns: summarise([], baseline === null),
    task: taskStateOf(memory.task),
  };
  const evictedIds = ledger.losses
    .filter(({ relevance }) => relevance !== undefined)
    .sort((a, b) => b.cost - a.cost)
    .map(({ segmentId }) => segmentId!);
  const observed = {
    report,
    settings,
    custom: state.custom,
    recentLoss: ledger.recent,
    evictedIds,
    pinnedIds: new Set(entries.flatMap(({ segment }) => (window.protectionOf(segment) === "pinned" ? segment.id : []))),
    links: measured.links,
    warn: diagnostics.warn,
  };
  const { patterns, states } = detect(observed, memory.patterns);
  return { ...measured, states, report: { ...report, patterns: summarise(patterns, baseline === null) } };
}

export function makeReport(state: State): QualityReport {
  const start = performance.now();
  const { report, states } = assessNow(state);
  const { memory } = state;
  const before = Object.keys(memory.patterns).filter((name) => memory.patterns[name]!.level > 0);
  memory.patterns = states;
  memory.reports++;
  memory.ledger.recent = 0;
  memory.task.age++;
  memory.task.grace = Math.max(0, memory.task.grace - 1);
  state.diagnostics.addReport(report);
  const { patterns } = report.patterns;
  for (const pattern of patterns) if (!before.includes(pattern.name)) state.emit("patternActivated", { pattern });
  for (const name of before)
    if (!patterns.some((pattern) => pattern.name === name)) state.emit("patternResolved", { name });
  state.emit("reportGenerated", { report, durationMs: performance.now() - start });
  return report;
}

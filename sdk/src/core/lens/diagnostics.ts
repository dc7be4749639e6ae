// A lens's short memory of its own reports, events, timings and warnings.
import type { LensEvents } from "./events.ts";
import { pushBounded } from "./lists.ts";
import { type DiagnosticSnapshot, type QualityReport, SCORE_NAMES } from "./reports.ts";

const KEPT_REPORTS = 20;
const KEPT_EVENTS = 200;
const KEPT_WARNINGS = 50;
const TREND_REPORTS = 5;
/** A score that moves by no more than this for each report is stable. */
const STABLE = 0.01;
/** A score that moves by more than this between two reports has jumped. */
const JUMP = 0.15;
/** This many evictions or additions between two reports are named as the likely cause of a jump. */
const BULK = 3;

type History = DiagnosticSnapshot["reportHistory"];
type Cause = History["jumps"][number]["likelyCause"];

export interface Journal
  extends
    Pick<DiagnosticSnapshot, "latestReport" | "timeline" | "warnings" | "patternSummary">,
    Pick<History, "reports" | "jumps"> {
  /** How often each event has fired since the last report. */
  since: Partial<Record<keyof LensEvents, number>>;
}

function causeOf({
  taskChanged,
  taskCleared,
  segmentEvicted = 0,
  tokenizerChanged,
  embeddingProviderChanged,
  segmentAdded = 0,
}: Journal["since"]): Cause {
  if (taskChanged ?? taskCleared) return "taskChange";
  if (segmentEvicted >= BULK) return "bulkEviction";
  if (tokenizerChanged ?? embeddingProviderChanged) return "providerSwitch";
  return segmentAdded >= BULK ? "bulkAdd" : null;
}

export class Diagnostics {
  journal: Journal = {
    latestReport: null,
    reports: [],
    jumps: [],
    timeline: [],
    warnings: [],
    patternSummary: [],
    since: {},
  };
  readonly timings = new Map<string, DiagnosticSnapshot["performance"][number]>();

  readonly warn = (message: string): void =>
    pushBounded(this.journal.warnings, { timestamp: Date.now(), message }, KEPT_WARNINGS);

  note(event: keyof LensEvents, details: object): void {
    const { segment, group, pattern, name } = details as Partial<
      LensEvents["segmentAdded"] & LensEvents["groupCreated"] & LensEvents["patternActivated"] & { name: string }
    >;
    const { timeline, since } = this.journal;
    pushBounded(
      timeline,
      { timestamp: Date.now(), event, subject: segment?.id ?? group?.id ?? pattern?.name ?? name ?? null },
      KEPT_EVENTS,
    );
    since[event] = (since[event] ?? 0) + 1;
  }

  time(operation: string, durationMs: number, isOver: boolean): void {
    const { calls = 0, totalMs = 0, maxMs = 0, violations = 0 } = this.timings.get(operation) ?? {};
    this.timings.set(operation, {
      operation,
      calls: calls + 1,
      totalMs: totalMs + durationMs,
      maxMs: Math.max(maxMs, durationMs),
      violations: violations + Number(isOver),
    });
  }

  addReport(report: QualityReport): void {
    const { journal } = this;
    const { reportId, timestamp, windowScores, composite, capacity, patterns, trend } = report;
    const line = {
      reportId,
      timestamp,
      scores: windowScores && { ...windowScores },
      composite,
      utilization: capacity.utilization,
      patternCount: patterns.patternCount,
    };
    pushBounded(journal.reports, line, KEPT_REPORTS);
    for (const score of SCORE_NAMES) {
      if (trend && Math.abs(trend[score]) > JUMP)
        pushBounded(
          journal.jumps,
          { reportId, score, delta: trend[score], likelyCause: causeOf(journal.since) },
          KEPT_REPORTS,
        );
    }
    const summaries = new Map(journal.patternSummary.map((each) => [each.name, each]));
    for (const { name, severity } of patterns.patterns) {
      const { active = false, activations = 0, peakSeverity = severity } = summaries.get(name) ?? {};
      const peak =
        (["critical", "warning"] as const).find((each) => each === severity || each === peakSeverity) ?? "watch";
      summaries.set(name, { name, active, activations: activations + Number(!active), peakSeverity: peak });
    }
    const patternSummary = [...summaries.values()].map((each) => ({
      ...each,
      active: patterns.patterns.some(({ name }) => name === each.name),
    }));
    Object.assign(journal, { latestReport: report, patternSummary, since: {} });
  }

  get history(): History {
    const { reports, jumps } = this.journal;
    const lines = reports
      .slice(-TREND_REPORTS)
      .flatMap(({ scores, composite }) => (scores ? { ...scores, composite: composite ?? 0 } : []));
    const directionOf = (name: keyof (typeof lines)[number]): "stable" | "improving" | "worsening" => {
      const slope = (lines.at(-1)![name] - lines[0]![name]) / (lines.length - 1);
      if (Math.abs(slope) <= STABLE) return "stable";
      return slope > 0 ? "improving" : "worsening";
    };
    if (lines.length < 2) return { reports, jumps, trend: null };
    const trend = Object.fromEntries([...SCORE_NAMES, "composite" as const].map((name) => [name, directionOf(name)]));
    return { reports, jumps, trend: trend as History["trend"] };
  }
}

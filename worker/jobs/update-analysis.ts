// Brings a trace's analysis up to date, from the earliest step that ingest has changed, within a work budget.
import { TraceAnalyser } from "../analysis/analyse-trace.ts";
import { factsOf } from "../analysis/facts/facts.ts";
import { findingsOf } from "../analysis/findings/fold.ts";
import { qualityOf } from "../analysis/quality/assess-step.ts";
import { healthOf } from "../analysis/quality/health.ts";
import { openLens } from "../analysis/quality/open-lens.ts";
import { totalsOf } from "../analysis/summary/totals.ts";
import { ServiceError, toServiceError } from "../errors.ts";
import { takeDamagedPacks } from "../reading/damage.ts";
import { analysisVersionOf, isAnalysed, readAnalysis } from "../reading/read-analysis.ts";
import { StepReader } from "../reading/step-reader.ts";
import { loadEvents, loadVerdicts } from "../reading/trace-events.ts";
import { walkSteps } from "../reading/walk-steps.ts";
import { type AnalysisResult, NO_STEP, saveAnalysis, type StepRange, type StoredAnalysis } from "../store/analysis.ts";
import { feedbackColumn } from "../store/facts.ts";
import type { Store } from "../store/store.ts";
import { agentHealthOf, type TraceRow } from "../store/traces.ts";
import { lastUntimedPackOf, summariesThatHold } from "./kept-summaries.ts";
import { SLICE_WORK, type WorkBudget, workOfStep } from "./work-budget.ts";

export interface Analysis extends StoredAnalysis {
  /** Whether the last steps are still to be analysed. Asking again goes on with them. */
  pending: boolean;
  /** Set if saving failed. The result is right all the same. */
  saveError?: ServiceError;
}

/** Saves an analysis, and gives it with the trace's row as it then is. */
async function save(store: Store, trace: TraceRow, result: AnalysisResult): Promise<Analysis> {
  const { summaries, traceSummary, totals, health, finished } = result;
  // The answer is right whether or not it can be kept, and a full database must stay readable.
  const isSaved = await saveAnalysis(store, trace, result).catch(toServiceError);
  const saveError = isSaved instanceof ServiceError ? isSaved : undefined;
  const updated: TraceRow = {
    ...trace,
    has_anomalies: totals.hasAnomalies ? 1 : 0,
    total_tokens: totals.totalTokens,
    total_cost_usd: totals.totalCost,
    health: JSON.stringify(health),
    feedback: feedbackColumn(result.facts),
  };
  return { trace: updated, summaries, traceSummary, pending: !finished, saveError };
}

/** Analyses a slice of what `stored` does not cover, and saves the result. Undefined if `stored` turns out to be outdated. */
async function updateAnalysis(store: Store, stored: StoredAnalysis, budget: WorkBudget): Promise<Analysis | undefined> {
  const { trace } = stored;
  const reader = new StepReader(store, trace);
  const { packs } = reader.content;
  const events = await loadEvents(store, trace, packs);
  const unchanged = await summariesThatHold(stored, events, { store, reader, budget });
  const analyser = new TraceAnalyser({ ...events, steps: reader, overrides: store.overrides }, unchanged);
  const { summaries } = analyser;

  let finished = true;
  let workDone = 0;
  for await (const step of walkSteps(store, trace, reader, unchanged.length)) {
    // Meeting a step that is already analysed means that a late step has arrived before it, and renumbered the rest.
    if (step.step_id === unchanged.at(-1)?.id) return undefined;
    // At least one step is done, so that asking again always gets further.
    if (summaries.length > unchanged.length && (workDone >= SLICE_WORK || budget.isSpent(store))) {
      finished = false;
      break;
    }
    const summary = await analyser.add(await reader.inputDespiteDamage(step));
    summary.damagedPacks = takeDamagedPacks(packs);
    if (step.index === 0 && events.tags.damaged.length > 0) summary.damagedTags = events.tags.damaged;
    const work = workOfStep(reader.takeParsed());
    workDone += work;
    budget.spend(work);
  }

  const analysis = { summaries, traceSummary: finished ? await analyser.conclude() : {} };
  const findings = findingsOf(analysis);
  const health = await healthOf(analysis, findings, async (step) => {
    const opened = finished && (await openLens({ steps: reader, summaries, findings, tags: events.tags }, step));
    return opened ? qualityOf(opened, step) : undefined;
  });
  analysis.traceSummary.damagedPacks = takeDamagedPacks(packs);
  analysis.traceSummary.lastUntimedPack = lastUntimedPackOf(events);
  return save(store, trace, {
    ...analysis,
    version: analysisVersionOf(store),
    totals: totalsOf(analysis),
    health,
    facts: factsOf(summaries, findings, events.verdicts),
    unchangedSteps: unchanged.length,
    finished,
  });
}

/** An analysis that was unfinished when feedback came has the same mark, and fewer summaries than steps. */
const lacksOnlyFeedback = ({ trace, summaries }: StoredAnalysis): boolean =>
  trace.changed_from === NO_STEP && summaries.length > 0 && summaries.length === trace.step_count;

/** Counts new feedback into an analysis that otherwise holds. It reads no content. */
async function countFeedback(store: Store, stored: StoredAnalysis): Promise<Analysis> {
  const { trace, summaries, traceSummary } = stored;
  return save(store, trace, {
    summaries,
    traceSummary,
    version: analysisVersionOf(store),
    totals: totalsOf(stored),
    health: agentHealthOf(trace),
    facts: factsOf(summaries, findingsOf(stored), await loadVerdicts(store, trace)),
    unchangedSteps: summaries.length,
    finished: true,
  });
}

/** A trace's analysis after one slice of work, if it needs any. With `range`, the summaries outside it may be missing. */
export async function advanceAnalysis(
  store: Store,
  trace: TraceRow,
  budget: WorkBudget,
  range?: StepRange,
): Promise<Analysis> {
  const stored = await readAnalysis(store, trace, range);
  if (isAnalysed(store, stored.trace)) return { ...stored, pending: false };
  if (lacksOnlyFeedback(stored)) return countFeedback(store, stored);
  const updated = await updateAnalysis(store, stored, budget);
  return updated ?? advanceAnalysis(store, trace, budget);
}

/** As `advanceAnalysis`, for as many slices as the budget allows. */
export async function currentAnalysis(
  store: Store,
  trace: TraceRow,
  budget: WorkBudget,
  range?: StepRange,
): Promise<Analysis> {
  let analysis = await advanceAnalysis(store, trace, budget, range);
  // A slice that could not be saved would only be done again.
  while (analysis.pending && !analysis.saveError && !budget.isSpent(store)) {
    analysis = await advanceAnalysis(store, trace, budget);
  }
  return analysis;
}

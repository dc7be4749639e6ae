// Brings a trace's analysis up to date, from the earliest step that ingest has changed, within a budget.
import type { Context } from "../analysis/context/context.ts";
import { healthOf } from "../analysis/quality/health.ts";
import { qualityOf } from "../analysis/quality/open-lens.ts";
import { History } from "../analysis/lineage/history.ts";
import { chooseParent, type EarlierStep, type Parent, plainParent } from "../analysis/lineage/choose-parent.ts";
import { reportOf } from "../analysis/summary/totals.ts";
import { analyseStep, ANALYSIS_VERSION } from "../analysis/analyse-step.ts";
import { hasFailed, type StepSummary } from "../analysis/summary/step-summary.ts";
import { ServiceError, toServiceError } from "../errors.ts";
import { canonicalJson } from "../formats/json.ts";
import { sha256 } from "../text.ts";
import type { ModelOverrides } from "../analysis/tokens/pricing.ts";
import { loadAnalysis, saveAnalysis, type StoredAnalysis } from "../store/analysis.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import type { Budget } from "./work-budget.ts";
import { noteLacks, noteRestored } from "../reading/damage.ts";
import { StepReader, walkSteps } from "../reading/step-reader.ts";
import { TraceEvents } from "../reading/trace-events.ts";

export interface Analysis extends StoredAnalysis {
  /** Whether the last steps are still to be analysed. Asking again goes on with them. */
  pending: boolean;
  /** Set if the store lacks this result, because saving failed or another analysis saved first. */
  isUnsaved?: boolean;
}

/** A project's own prices are part of what analysis says. */
export async function versionOf(store: Store): Promise<string> {
  return `${ANALYSIS_VERSION} ${sha256(canonicalJson(await store.overrides())).slice(0, 8)}`;
}

export const isAnalysed = async (store: Store, trace: TraceRow): Promise<boolean> =>
  trace.changed_from === null && trace.analysis_version === (await versionOf(store));

async function findParent(
  reader: StepReader,
  history: History,
  agent: string | undefined,
  context: Context,
): Promise<Parent | undefined> {
  const candidates: EarlierStep[] = [];
  for (const index of history.candidates(agent, context)) {
    const summary = history.summaries[index]!;
    const earlier = await reader.contextById(summary.id);
    if (!earlier) continue;
    const plain = candidates.push({ index, summary, context: earlier }) === 1 && plainParent(context, candidates[0]!);
    if (plain) return plain;
  }
  return chooseParent(context, candidates, history.descends);
}

/** The step whose cache entry a step could read. A call that failed left none. */
async function findCached(
  reader: StepReader,
  history: History,
  context: Context,
  parent: Parent,
): Promise<Parent | undefined> {
  let index: number | undefined = parent.index;
  while (index !== undefined && hasFailed(history.summaries[index]!)) index = history.summaries[index]!.parent;
  if (index === parent.index) return parent;
  const summary = history.summaries[index ?? -1];
  const earlier = summary && (await reader.contextById(summary.id));
  return earlier && chooseParent(context, [{ index: index!, summary, context: earlier }], history.descends);
}

async function summarise(
  step: StepRow,
  reader: StepReader,
  events: TraceEvents,
  history: History,
  overrides: ModelOverrides,
): Promise<StepSummary> {
  const read = await reader.input(step);
  // A partial step has blocks to read and search, but what it lacks was not lost by the agent.
  const input = read.unparsed ? { ...read, context: undefined } : read;
  const { context, agent, at } = input;
  const parent = context && (await findParent(reader, history, agent, context));
  const cached = parent && (await findCached(reader, history, context, parent));
  const since = parent?.summary.at ?? 0;
  const records = context ? await events.toolRecords(context, since, at, history.claimed) : [];
  return analyseStep(input, {
    history,
    parent,
    cached,
    records,
    afterGap: events.hasGap(since, at),
    tags: events.tags,
    overrides,
  });
}

async function catchUp(store: Store, { trace, summaries }: StoredAnalysis, budget: Budget): Promise<Analysis> {
  const version = await versionOf(store);
  const isCurrent = trace.analysis_version === version;
  const history = new History(isCurrent ? summaries.filter(({ at }) => at < (trace.changed_from ?? Infinity)) : []);
  const kept = history.summaries.length;
  const lastKept = history.summaries.at(-1)?.id;
  const reader = new StepReader(store, trace);
  const events = await TraceEvents.load(store, trace, reader.content.packs);

  let pending = false;
  for await (const step of walkSteps(store, trace, reader, kept)) {
    // A late step has renumbered those that were kept. The trace's row now says from where.
    if (step.step_id === lastKept) return analysisOf(store, trace, budget);
    // At least one step is done, so that asking again always gets further.
    pending = history.summaries.length > kept && budget.isSpent(store);
    if (pending) break;
    const summary = await summarise(step, reader, events, history, await store.overrides());
    history.add(noteLacks(summary, reader.content.packs));
    budget.spend(step.size ?? 0);
  }

  const last = history.summaries.at(-1);
  if (last) Object.assign(last, pending ? { toolFailures: undefined } : await events.conclude(history));
  const report = reportOf(history.summaries);
  const unchanged = Math.max(0, Math.min(kept, history.summaries.length - 1));
  const health = await healthOf(history.summaries, async (step) =>
    pending ? undefined : qualityOf(reader, history.summaries, step, events.tags),
  );
  if (last) noteLacks(last, reader.content.packs);
  const result = { version, report, health, summaries: history.summaries, kept: unchanged, finished: !pending };
  // The answer is right whether or not it can be kept, and a full database must stay readable.
  const isUnsaved = (await saveAnalysis(store, trace, result).catch(toServiceError)) !== true;
  const totals = {
    has_anomalies: report.hasAnomalies ? 1 : 0,
    total_tokens: report.totalTokens,
    total_cost_usd: report.totalCost,
    health: JSON.stringify(health),
  } as const;
  return { trace: { ...trace, ...totals }, summaries: history.summaries, pending, isUnsaved };
}

/** A trace's step summaries. With `range`, those outside it may be missing. */
export async function analysisOf(
  store: Store,
  trace: TraceRow,
  budget: Budget,
  range?: [from: number, to: number],
): Promise<Analysis> {
  const wanted = (await isAnalysed(store, trace)) ? range : undefined;
  const stored = await loadAnalysis(store, trace, wanted?.[0], wanted?.[1]);
  if (!stored) throw new ServiceError("not_found", "The trace was erased while it was being read.");
  await noteRestored(store, stored);
  if (await isAnalysed(store, stored.trace)) return { ...stored, pending: false };
  return wanted ? analysisOf(store, stored.trace, budget) : catchUp(store, stored, budget);
}

/** As `analysisOf`, for work over many traces, where one that fails must not stop the others. */
export async function tryAnalysis(store: Store, trace: TraceRow, budget: Budget): Promise<Analysis | undefined> {
  if (budget.isSpent(store)) return undefined;
  return analysisOf(store, trace, budget).catch((error: unknown) => void toServiceError(error));
}

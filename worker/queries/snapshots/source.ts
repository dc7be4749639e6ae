// A snapshot that a call gives inline, or names by a stored trace's id.
import * as z from "zod";
import { InvalidSnapshot, type Snapshot } from "../../../sdk/src/core/snapshot/types.ts";
import { isBranch } from "../../analysis/lineage/relation.ts";
import { sideCallsOf } from "../../analysis/lineage/side-calls.ts";
import { hasFailed } from "../../analysis/summary/step-state.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { errorOf, type RecordedRun, ToolHistory } from "../../analysis/tools/tool-history.ts";
import { ServiceError } from "../../errors.ts";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import type { ToolCallHeader } from "../../store/entries.ts";
import { eventsOf } from "../../store/events.ts";
import type { TraceRow } from "../../store/traces.ts";
import type { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { argument, phrase } from "../../phrase.ts";

/** Advertised as an object, because some model APIs refuse unions. It may be an array, JSON text or a trace's id too. */
export const inline = z.unknown().meta({ type: "object" });

export interface Source {
  value: unknown;
  /** For a stored trace: its analysis, the step of each call, and what the snapshot may lack. */
  stored?: { analysis: Analysis; steps: number[]; doubts: string[] };
}

/** Runs the snapshot library, whose complaints are the caller's to fix. */
export function withSnapshots<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof InvalidSnapshot ? new ServiceError("invalid_argument", error.message) : error;
  }
}

/** Why a trace may not hold all that its agent did. */
export async function doubtsAbout({ store }: QueryContext, { trace, pending }: Analysis): Promise<string[]> {
  const gaps = await eventsOf(store, trace, "gap");
  return [
    ...(pending ? ["Analysis has not finished. Ask again to go on."] : []),
    ...(gaps.length > 0 ? ["The sender could not deliver some records."] : []),
  ];
}

const tooLarge = (): ServiceError =>
  new ServiceError(
    "too_large",
    "The trace is too large to read in one call. If it is new, ask again once its analysis is done.",
  );

async function recordedRuns(
  { store, budget }: QueryContext,
  trace: TraceRow,
  reader: StepReader,
): Promise<RecordedRun[]> {
  const runs: RecordedRun[] = [];
  const rows = await eventsOf(store, trace, "tool_call");
  for (const [order, row] of rows.entries()) {
    if (budget.isSpent(store)) throw tooLarge();
    if (order % 64 === 0) await reader.content.packs.prefetch(rows.slice(order, order + 64).map(({ pack }) => pack));
    const call = (await reader.content.packs.read<ToolCallHeader>(row)).header;
    const { tool_name: name, tool_call_id: callId, args_raw: args, error, ended_at: endedAt } = call;
    runs.push({
      name,
      callId,
      args,
      error,
      result: call.omitted ? undefined : call.result_as_returned,
      startedAt: row.started_at ?? undefined,
      endedAt,
    });
  }
  return runs;
}

/** The step that gives a run's output, as opposed to a closing side call, and the last that failed for good. */
function endings(summaries: StepSummary[]): [output: number, error: number] {
  const sideCalls = sideCallsOf(summaries);
  const lastSuccess = new Map(summaries.flatMap(({ succeeded = [] }, at) => succeeded.map((key) => [key, at])));
  const isCutShort = ({ state, replyKeys }: StepSummary, at: number): boolean =>
    state === "aborted" && at === summaries.length - 1 && !replyKeys?.length;
  return [
    summaries.findLastIndex((step, at) => !sideCalls.has(at) && (!isBranch(step) || Boolean(step.results?.length))),
    summaries.findLastIndex(
      (step, at) => (hasFailed(step) || isCutShort(step, at)) && (lastSuccess.get(step.lastKey ?? "") ?? -1) < at,
    ),
  ];
}

async function storedSource(context: QueryContext, trace: TraceRow): Promise<Source> {
  const analysis = await currentAnalysis(context.store, trace, context.budget);
  const { summaries } = analysis;
  const reader = new StepReader(context.store, trace);
  const history = new ToolHistory();
  const run: Partial<Snapshot> = { version: 1, model: summaries[0]?.model, fingerprint: { recorder: "ctxtrail" } };
  const [last, failed] = endings(summaries);
  for await (const step of walkSteps(context.store, trace, reader, 0, summaries.length)) {
    if (analysis.pending || context.budget.isSpent(context.store)) throw tooLarge();
    const summary = summaries[step.index]!;
    history.noteTime(summary);
    if (!summary.called && !summary.results?.length && ![0, last, failed].includes(step.index)) continue;
    const { context: request, replyBlocks, reply, ending } = await reader.input(step);
    const blocks = request?.blocks ?? [];
    history.addStep(step.index, summary, blocks, hasFailed(summary) ? [] : replyBlocks);
    if (step.index === 0) run.input = blocks.findLast((block) => block.role === "user" && block.kind === "text")?.text;
    if (step.index === failed) run.error = errorOf(reply?.error?.message ?? ending?.error ?? "The model call failed.");
    if (step.index !== last) continue;
    run.output = replyBlocks.flatMap((block) => (block.kind === "text" ? block.text : [])).join("\n") || null;
  }
  const { calls, steps } = history.finish(await recordedRuns(context, trace, reader), summaries);
  const isSilent = summaries.some((step) => step.state === "no_response" || step.unparsed);
  const doubts = [
    ...(await doubtsAbout(context, analysis)),
    ...(isSilent ? ["Some steps have no response, or could not be read."] : []),
  ];
  return { value: { ...run, tools: calls }, stored: { analysis, steps, doubts } };
}

/** `names` are the two arguments', for errors. */
export async function readSource(
  context: QueryContext,
  locate: Locator,
  [value, id]: [unknown, string | undefined],
  names: [string, string],
): Promise<Source> {
  if ((value === undefined) === (id === undefined))
    throw new ServiceError("invalid_argument", phrase`Give one of ${argument(names[0])} and ${argument(names[1])}.`);
  const given = id ?? (typeof value === "number" ? String(value) : value);
  if (typeof given !== "string") return { value: given };
  if (id !== undefined || !/^\s*[[{]/.test(given)) return storedSource(context, await locate.trace(given));
  try {
    return { value: JSON.parse(given.trim()) as unknown };
  } catch (error) {
    const position = /at position (\d+)/.exec(String(error))?.[1];
    throw new ServiceError(
      "invalid_json",
      phrase`${argument(names[0])} is not valid JSON${position ? ` (at character ${position})` : ""}.`,
    );
  }
}

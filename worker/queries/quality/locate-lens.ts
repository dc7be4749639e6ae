// What assess_context and plan_eviction share.
import * as z from "zod";
import { type Coverage, coverageOf, hiding } from "../../analysis/coverage/coverage.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { lineOf, sharesHistory } from "../../analysis/lineage/relation.ts";
import { unjudgedNote, unjudgedScores } from "../../analysis/quality/assess-step.ts";
import { stepToAssess } from "../../analysis/quality/health.ts";
import { WORD_SCORES } from "../../analysis/quality/scope.ts";
import { type OpenedLens, openLens } from "../../analysis/quality/open-lens.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { ServiceError } from "../../errors.ts";
import { ROLES } from "../../formats/types.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { loadTags } from "../../reading/trace-events.ts";
import { formatNumber } from "../../numbers.ts";
import { clip } from "../../text.ts";
import { integer, pageArguments, stepArguments, text } from "../support/arguments.ts";
import type { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { amount, capturedText, count, type Note, rounded, serviceText } from "../support/results.ts";

export const lensArguments = {
  ...stepArguments,
  step_index: stepArguments.step_index.describe("Default: the conversation's last."),
  capacity: integer(1).optional().describe("Tokens. Default: the model's window."),
  task: text.optional().describe("Default: the first user request."),
  ...pageArguments,
};
type Arguments = z.output<z.ZodObject<typeof lensArguments>>;

/** The role read-redacted may not give a task: relevance to a text of its choice would let it search captured text. */
export const withoutTask = <Given extends Arguments>(args: Given): Given | undefined =>
  args.task === undefined ? args : undefined;

export const lensFields = {
  trace_id: serviceText,
  step_index: count,
  step_id: serviceText,
  capacity: amount,
  tokens: count,
  utilization: amount,
  not_judged: z.array(z.enum(WORD_SCORES)).describe("These count as 1."),
};
export const placeFields = { path: serviceText, role: z.enum(ROLES), preview: capturedText.optional() };

export interface LocatedLens extends OpenedLens {
  fields: z.output<z.ZodObject<typeof lensFields>>;
  notes: Note[];
  /** Where the step, or one that it goes on from, may have lost content that continuity does not count. */
  coverage: Coverage;
  placeOf(this: void, segmentId: string): z.output<z.ZodObject<typeof placeFields>>;
}

function notesOn({ capacity, scope, readLength }: OpenedLens, summary: StepSummary): Note[] {
  const { coherence, relevance } = scope.unjudged;
  return [
    !capacity &&
      withNextStep(
        "The model's window is unknown, so patterns that depend on fullness cannot show.",
        phrase`Give ${argument("capacity")}.`,
      ),
    coherence !== undefined && unjudgedNote("coherence", coherence),
    relevance !== undefined && withNextStep(unjudgedNote("relevance", relevance), phrase`Give ${argument("task")}.`),
    !summary.usage.prompt && "The step reported no usage, so token counts are estimates.",
    readLength !== undefined &&
      `The context is too long to read whole, so each message is scored on ${formatNumber(readLength)} characters from its start and end.`,
    summary.hasHeldContext === true && "Context that the provider holds counts as tokens, and is not scored.",
    summary.unparsed !== undefined && "Only part of this call was captured.",
  ];
}

export async function locateLens(
  { store, budget }: QueryContext,
  locate: Locator,
  args: Arguments,
): Promise<LocatedLens> {
  const trace = await locate.trace(args.trace_id);
  const analysis = await currentAnalysis(store, trace, budget);
  const { summaries } = analysis;
  // The very last step may be a side call, such as a title. The fleet view passes over those too.
  const latest = (analysis.pending ? undefined : stepToAssess(summaries)) ?? "latest";
  const asked = args.step_id ?? args.step_index ?? "latest";
  const step = await (asked === "latest"
    ? locate.step(trace, latest, undefined)
    : locate.step(trace, args.step_index, args.step_id));
  const summary = summaries[step.index];
  if (!summary)
    throw new ServiceError("unavailable", `Analysis has not reached step ${step.index}. Ask again to go on.`);
  const reader = new StepReader(store, trace);
  // Damage is an error here, where openLens would take it for a step with no blocks.
  await reader.context(step);
  const tags = await loadTags(store, trace, reader.content.packs);
  const opened = await openLens({ steps: reader, summaries, findings: findingsOf(analysis), tags }, step.index, args);
  if (!opened)
    throw new ServiceError(
      "invalid_argument",
      `Step ${step.index} cannot be assessed, because ${summary.unparsed ?? "its request is empty"}.`,
    );
  const { lens, capacity, places } = opened;
  const { totalActiveTokens: tokens, utilization } = lens.getCapacity();
  const line = new Set(lineOf(summaries, step.index, sharesHistory));
  const coverage = coverageOf(analysis, (_summary, index) => line.has(index));
  return {
    ...opened,
    coverage: hiding(coverage, ["dropped_message", "truncation"]),
    fields: {
      trace_id: trace.trace_id,
      step_index: step.index,
      step_id: step.step_id,
      capacity: capacity ?? null,
      tokens,
      utilization: capacity ? rounded(utilization) : null,
      not_judged: unjudgedScores(opened.scope),
    },
    notes: [
      tags.damaged.length > 0 &&
        "The stored content of a tag fails its checks, so what it protects counts as untagged.",
      ...notesOn(opened, summary),
    ],
    placeOf(id) {
      const { path, blocks } = places.get(id)!;
      const shown = blocks.find(({ kind }) => kind !== "reasoning") ?? blocks[0]!;
      return { path, role: shown.role, preview: clip(shown.text, 80) };
    },
  };
}

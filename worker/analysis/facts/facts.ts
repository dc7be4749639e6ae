// What a trace adds to the figures of its project. Its steps are gathered into slices, each with one hour, agent, version,
// model, prompt and metadata, since a conversation can span a day or a deploy. Any grouping is then a sum of slices.
import type { FindingType } from "../findings/catalogue.ts";
import type { Finding } from "../findings/finding.ts";
import { graver, isHarmful, type Severity } from "../findings/severity.ts";
import { hasFailed } from "../summary/step-state.ts";
import { latencyOf, type StepSummary } from "../summary/step-summary.ts";
import { tokensOf } from "../summary/totals.ts";
import { stepsWithoutCost, stepsWithoutUsage } from "../tokens/omissions.ts";
import { cachedTokensOf, dollarsOf, sumKnown } from "../tokens/sums.ts";
import { toolsUsedIn } from "../tools/dead-tools.ts";
import { type FeedbackTotals, feedbackTotalsOf, type Verdict } from "./feedback.ts";
import {
  type ProblemAtStep,
  problemIdOf,
  type ProblemKey,
  problemsAtSteps,
  totalWaste,
  type Waste,
} from "./problem.ts";
import type { StepMetadata } from "./step-metadata.ts";

export const HOUR_MS = 3_600_000;
export const hourOf = (time: number): number => Math.floor(time / HOUR_MS);

/** What can be added up over slices. The names are those of the table `facts`, whose migration explains them. */
export interface Figures extends FeedbackTotals {
  steps: number;
  failed_steps: number;
  tokens: number | null;
  cost: number | null;
  steps_without_usage: number;
  steps_without_cost: number;
  cache_read: number;
  cache_sent: number;
  timed_steps: number;
  latency_sum: number;
}

/** The first of some steps, and the times of the first and the last. */
interface Span {
  step: number;
  first_at: number;
  last_at: number;
}

export interface SliceProblem extends ProblemKey, Span, Waste {
  id: string;
  severity: Severity;
  variant: string | undefined;
}

export interface Slice extends Span, Pick<StepSummary, "agent" | "version" | "model" | "prompt"> {
  hour: number;
  /** Its number among the trace's slices of that hour. */
  number: number;
  laterMetadata: StepMetadata["later"];
  /** Undefined if a step cannot be read, and so may have used any. */
  usedTools: string[] | undefined;
  figures: Figures;
  longestLatency: number | undefined;
  hasFindings: boolean;
  problems: SliceProblem[];
}

export interface TraceFacts {
  slices: Slice[];
  findingTypes: FindingType[];
  /** A trace with no step yet has no slice to count them in, and is still listed by them. */
  verdicts: Verdict[];
}

const sliceKeyOf = ({ at, agent, version, model, prompt, metadata }: StepSummary): string =>
  JSON.stringify([hourOf(at), agent, version, model, prompt?.id, metadata?.later]);

const spanOf = (indexes: number[], summaries: StepSummary[]): Span => ({
  step: indexes[0]!,
  first_at: summaries[indexes[0]!]!.at,
  last_at: summaries[indexes.at(-1)!]!.at,
});

function figuresOf(steps: StepSummary[], latencies: number[], verdicts: Verdict[]): Figures {
  const [cacheRead, cacheSent] = cachedTokensOf(steps);
  return {
    steps: steps.length,
    failed_steps: steps.filter(hasFailed).length,
    tokens: sumKnown(steps.map(tokensOf)),
    cost: sumKnown(steps.map(dollarsOf)),
    steps_without_usage: stepsWithoutUsage(steps) ?? 0,
    steps_without_cost: stepsWithoutCost(steps) ?? 0,
    cache_read: cacheRead,
    cache_sent: cacheSent,
    timed_steps: latencies.length,
    latency_sum: sumKnown(latencies) ?? 0,
    ...feedbackTotalsOf(verdicts),
  };
}

/** `shown` are in the order of their steps. */
function sliceProblems(shown: ProblemAtStep[], summaries: StepSummary[]): SliceProblem[] {
  return [...Map.groupBy(shown, problemIdOf)].map(([id, ofProblem]) => {
    const { agent, cause, subject, variant } = ofProblem[0]!;
    const span = spanOf(
      ofProblem.map(({ step }) => step),
      summaries,
    );
    const severity = ofProblem.map((each) => each.severity).reduce(graver);
    return { id, agent, cause, subject, variant, severity, ...span, ...totalWaste(ofProblem) };
  });
}

/** A verdict on the whole trace, or on a step that is not stored, counts with the last step. */
function verdictsByStep(verdicts: Verdict[], summaries: StepSummary[]): Map<number, Verdict[]> {
  const indexes = new Map<string | undefined, number>(summaries.map(({ id }, index) => [id, index]));
  return Map.groupBy(verdicts, ({ stepId }) => indexes.get(stepId) ?? summaries.length - 1);
}

export function factsOf(summaries: StepSummary[], allFindings: Finding[], verdicts: Verdict[] = []): TraceFacts {
  const findings = allFindings.filter(isHarmful);
  const problemsByStep = Map.groupBy(problemsAtSteps(findings, summaries), ({ step }) => step);
  const judged = verdictsByStep(verdicts, summaries);
  const slicesInHour = new Map<number, number>();

  const slices: Slice[] = [];
  for (const indexes of Map.groupBy(summaries.keys(), (index) => sliceKeyOf(summaries[index]!)).values()) {
    const steps = indexes.map((index) => summaries[index]!);
    const { at, agent, version, model, prompt, metadata } = steps[0]!;
    const hour = hourOf(at);
    const number = slicesInHour.get(hour) ?? 0;
    slicesInHour.set(hour, number + 1);
    const latencies = steps.flatMap((step) => latencyOf(step) ?? []);
    const shown = indexes.flatMap((index) => problemsByStep.get(index) ?? []);
    slices.push({
      hour,
      number,
      ...spanOf(indexes, summaries),
      agent,
      version,
      model,
      prompt,
      laterMetadata: metadata?.later,
      usedTools: toolsUsedIn(steps),
      figures: figuresOf(
        steps,
        latencies,
        indexes.flatMap((index) => judged.get(index) ?? []),
      ),
      longestLatency: latencies.length > 0 ? Math.max(...latencies) : undefined,
      hasFindings: shown.some(({ variant }) => variant === undefined),
      problems: sliceProblems(shown, summaries),
    });
  }
  // Someone who looks for the traces with a failed call also wants those where another fault caused it.
  const types = findings
    .flatMap((finding) => [finding, ...finding.consequences.filter(isHarmful)])
    .map(({ type }) => type);
  return { slices, findingTypes: [...new Set(types)], verdicts };
}

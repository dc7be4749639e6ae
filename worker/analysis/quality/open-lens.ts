// Opens a stored step as a lens, with the task and the capacity that its trace gives.
import { FEWEST_SEGMENTS } from "../../../sdk/src/core/lens/patterns.ts";
import { compositeOf } from "../../../sdk/src/core/lens/scores.ts";
import type { Tags } from "../context/tags.ts";
import type { ContextSource } from "../lineage/find-parent.ts";
import { isSameConversation, lineOf } from "../lineage/relation.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Quality } from "./health.ts";
import { firstRequest, isContent } from "./losses.ts";
import { lensOf, type StepLens } from "./step-lens.ts";

/** How many steps at the start of a conversation are read to find its task. */
const OPENING_STEPS = 3;

export interface OpenedLens extends StepLens {
  capacity: number | undefined;
  task: string | undefined;
  /** Whether it has too few messages for coherence and relevance to be more than chance. */
  isShort: boolean;
}

/** The task can have left the context, so it is looked for from the start of the step's line. */
async function taskOf(steps: ContextSource, summaries: StepSummary[], index: number): Promise<string | undefined> {
  const oldestFirst = [...lineOf(summaries, index, isSameConversation)].reverse();
  for (const at of new Set([...oldestFirst.slice(0, OPENING_STEPS), index])) {
    const context = await steps.contextById(summaries[at]!.id);
    const request = context && firstRequest(context);
    if (request) return request.text;
  }
  return undefined;
}

/** Undefined if the step has no blocks. */
export async function openLens(
  steps: ContextSource,
  summaries: StepSummary[],
  index: number,
  tags: Tags,
  given: { capacity?: number; task?: string } = {},
): Promise<OpenedLens | undefined> {
  const summary = summaries[index]!;
  const context = await steps.contextById(summary.id);
  if (!context?.blocks.length) return undefined;
  // A call that passed the listed window and was answered had a larger one.
  const hasLargerWindow = summary.state === "ok" && (summary.usage.prompt ?? 0) > (summary.window ?? 0);
  const request = await taskOf(steps, summaries, index);
  const capacity = given.capacity ?? (hasLargerWindow ? undefined : summary.window);
  const task = given.task ?? request;
  const opened = lensOf(context, summary, { capacity, task, request, tags });
  const withContent = [...opened.places.values()].filter(({ blocks }) => blocks.some(isContent));
  return { capacity, task, ...opened, isShort: withContent.length < FEWEST_SEGMENTS };
}

export async function qualityOf(
  steps: ContextSource,
  summaries: StepSummary[],
  step: number,
  tags: Tags,
): Promise<Quality | undefined> {
  const opened = await openLens(steps, summaries, step, tags);
  const report = opened?.lens.assess();
  if (!opened || !report?.windowScores) return undefined;
  const composite = compositeOf({ ...report.windowScores, ...(opened.isShort && { coherence: 1, relevance: 1 }) });
  return {
    step,
    composite: Number(composite.toFixed(3)),
    patterns: report.patterns.patterns.map(({ name, severity }) => [name, severity]),
  };
}

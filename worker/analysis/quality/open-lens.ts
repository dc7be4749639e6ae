// Opens a stored step as a lens, with the task and the capacity that its trace gives.
import { contextSizeOf } from "../../formats/usage.ts";
import type { Context } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import type { Finding } from "../findings/finding.ts";
import type { ContextSource } from "../lineage/find-parent.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { isContent } from "./losses.ts";
import { type Scope, scopeOf } from "./scope.ts";
import { lensOf, messagePathOf, type StepLens } from "./step-lens.ts";

export interface OpenedLens extends StepLens {
  capacity: number | undefined;
  task: string | undefined;
  scope: Scope;
}

/** The trace that a step is part of. */
export interface LensSource {
  steps: ContextSource;
  summaries: StepSummary[];
  findings: Finding[];
  tags: Tags;
}

/** The task can have left the context, so it is read from the step that stated it. */
async function taskOf({ steps, summaries }: LensSource, { task }: StepSummary): Promise<string | undefined> {
  const stating = summaries[task?.statedAt ?? -1];
  const context = stating && (await steps.contextById(stating.id));
  return context?.blocks.find(({ key }) => key === stating?.statedTask?.key)?.text;
}

const messageCountOf = ({ blocks }: Context): number => new Set(blocks.filter(isContent).map(messagePathOf)).size;

/** Undefined if the step has no blocks. */
export async function openLens(
  source: LensSource,
  index: number,
  given: { capacity?: number; task?: string } = {},
): Promise<OpenedLens | undefined> {
  const { steps, summaries, findings, tags } = source;
  const summary = summaries[index]!;
  const context = await steps.contextById(summary.id);
  if (!context?.blocks.length) return undefined;
  // A call that passed the listed window and was answered had a larger one.
  const hasLargerWindow = summary.state === "ok" && (contextSizeOf(summary.usage) ?? 0) > (summary.window ?? 0);
  const request = await taskOf(source, summary);
  const capacity = given.capacity ?? (hasLargerWindow ? undefined : summary.window);
  const task = given.task ?? request;
  const ownTask = request === undefined ? "none" : "found";
  const scope = scopeOf({
    context,
    summaries,
    index,
    findings,
    messageCount: messageCountOf(context),
    task: given.task === undefined ? ownTask : "given",
  });
  return { capacity, task, scope, ...lensOf(context, summary, { capacity, task, request, tags, scope }) };
}

// Reads the earlier steps that a step may continue, as few as will do, and picks its parent among them.
import type { Context } from "../context/context.ts";
import { hasFailed } from "../summary/step-state.ts";
import { chooseParent, plainParent } from "./choose-parent.ts";
import { History } from "./history.ts";
import type { EarlierStep, Parent } from "./parent.ts";
import { lineOf } from "./relation.ts";

/** Gives an earlier step's context again. Undefined if the step has no blocks, or is damaged. */
export interface ContextSource {
  contextById(stepId: string): Promise<Context | undefined>;
}

async function earlierStep(source: ContextSource, history: History, index: number): Promise<EarlierStep | undefined> {
  const summary = history.summaries[index]!;
  const context = await source.contextById(summary.id);
  return context && { index, summary, context };
}

export async function findParent(
  source: ContextSource,
  history: History,
  agent: string | undefined,
  context: Context,
): Promise<Parent | undefined> {
  const candidates: EarlierStep[] = [];
  for (const index of history.candidates(agent, context)) {
    const candidate = await earlierStep(source, history, index);
    if (!candidate) continue;
    // Most steps plainly continue the likeliest candidate, and then the others need not be read and parsed.
    const plain = candidates.length === 0 ? plainParent(context, candidate) : undefined;
    if (plain) return plain;
    candidates.push(candidate);
  }
  return chooseParent(context, candidates, history.descends);
}

/** The step whose cache entry a step could read. That is its parent, unless the parent failed and so left none. */
export async function findCacheSource(
  source: ContextSource,
  history: History,
  context: Context,
  parent: Parent,
): Promise<Parent | undefined> {
  const ancestors = lineOf(history.summaries, parent.index, () => true);
  const index = ancestors.find((each) => !hasFailed(history.summaries[each]!));
  if (index === undefined) return undefined;
  if (index === parent.index) return parent;
  const candidate = await earlierStep(source, history, index);
  return candidate && chooseParent(context, [candidate], history.descends);
}

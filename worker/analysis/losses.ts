// What a step's context has lost along its line, in the lens's terms.
import {
  combined,
  costOf,
  faded,
  isLasting,
  SUMMARY_LOSS,
  type Weighed,
  worthOf,
} from "../../sdk/src/lens/continuity.ts";
import { type ContextBlock, isInstruction } from "./context.ts";
import type { StepFacts } from "./facts.ts";
import type { Observation } from "./findings.ts";
import type { Tags } from "./tags.ts";

/** Shares of the context's worth: lost for good, lost and fading, and of those what this step lost. */
export type Losses = [lasting: number, fading: number, recent: number];

/** Instructions, the first request and tagged content are what a run cannot do without. */
export function importanceOf(block: ContextBlock, task: ContextBlock | undefined, tags: Tags): number {
  return isInstruction(block) || block === task || tags.in(block).length > 0 ? 1 : block.role === "user" ? 0.6 : 0.5;
}

const isLoss = ({ type, cause, severity }: Observation): boolean =>
  severity !== "info" && (type === "dropped_message" || type === "tagged_eviction" || cause === "cut_later");

export function lossesOf(
  { parent, context, tags, entering }: StepFacts,
  observations: Observation[],
): Losses | undefined {
  if (!parent || !context || parent.relation === "sibling" || parent.relation === "branch") return undefined;
  const [lasting = 0, fading = 0] = parent.summary.losses ?? [];
  const lost: [Weighed, share: number][] = [];
  const { blocks } = parent.context;
  // Once something lasting is gone, the first user message that is left is not the task.
  const task = lasting > 0 ? undefined : blocks.find((block) => block.role === "user");
  const weigh = (block: ContextBlock): Weighed => ({
    tokenCount: block.tokens ?? 0,
    importance: importanceOf(block, task, tags),
  });
  const content = (block: ContextBlock): boolean => block.kind !== "tool_schema" && block.kind !== "reasoning";
  if (observations.some(isLoss)) {
    const { removed, changed } = parent.alignment;
    const isResent = (block: ContextBlock): boolean =>
      content(block) && (parent.relation !== "held" || block.message === undefined);
    for (const block of removed.map((at) => blocks[at]!).filter(isResent)) lost.push([weigh(block), 1]);
    for (const [a, b] of changed) {
      if (content(blocks[a]!))
        lost.push([weigh(blocks[a]!), Math.max(0, 1 - context.blocks[b]!.bytes / (blocks[a]!.bytes || 1))]);
    }
  }

  let total = lost.length > 0 ? blocks.filter(content).reduce((sum, block) => sum + worthOf(weigh(block)), 0) : 0;
  const costs = lost.map(([weighed, share]): [number, boolean] => {
    const cost = costOf(weighed, total) * share;
    total -= worthOf(weighed) * share;
    return [cost, isLasting(weighed) && !parent.compacted];
  });
  const [grave, slight] = [true, false].map(
    (lasts) =>
      combined(costs.flatMap(([cost, each]) => (each === lasts ? cost : []))) * (parent.compacted ? SUMMARY_LOSS : 1),
  ) as [number, number];
  const added = new Set(entering.map((at) => context.blocks[at]!.message)).size;
  // A system prompt that comes back makes good its loss.
  const isBack = !blocks.some(isInstruction) && context.blocks.some(isInstruction);
  const losses = [
    combined([isBack ? 0 : lasting, grave]),
    combined([faded(fading, added), slight]),
    parent.compacted ? 0 : combined([grave, slight]),
  ];
  return losses.some((loss) => loss >= 0.001) ? (losses.map((loss) => Number(loss.toFixed(4))) as Losses) : undefined;
}

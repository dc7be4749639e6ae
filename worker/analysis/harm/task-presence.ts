// Whether a request still tells the model its task. This goes by wording alone, so in doubt it says that it may.
import { featuresOf } from "../../../sdk/src/core/lens/features.ts";
import { type Context, type ContextBlock, isInstruction } from "../context/context.ts";
import { quotes } from "../lineage/compaction.ts";
import { isSameLanguage } from "./language.ts";
import type { Task } from "./task.ts";

/** `reworded` is a task that may be there in other words. */
export type TaskPresence = "whole" | "reworded" | "lost";

/**
 * A block restates the task if it has this share of its terms. For a long task a number of terms is enough, since no
 * restatement has half of all its words. A summary is meant to restate it, so less is asked of one.
 */
const RESTATEMENT = { share: 0.5, terms: 30 };
const IN_SUMMARY = { share: 0.25, terms: 8 };
/** A longer tool result has many of any task's words by chance, and so can longer instructions. */
const SHORT_BYTES = 1500;
const MAX_BLOCKS_READ = 400;

function restates(text: string, { terms }: Task, enough: typeof RESTATEMENT): boolean {
  const found = featuresOf(text).terms;
  const shared = terms.filter((term) => found.has(term)).length;
  return shared >= Math.min(enough.share * terms.length, enough.terms);
}

function mayParaphrase(summary: ContextBlock, task: Task): boolean {
  // A provider's own summary can be encrypted, and then nothing can be said against it.
  if (summary.isCompaction && !summary.text.trim().includes(" ")) return true;
  if (restates(summary.text, task, IN_SUMMARY)) return true;
  const text = summary.text.toLowerCase();
  const { anchors } = task;
  const kept = anchors.filter((anchor) => text.includes(anchor)).length;
  if (kept > anchors.length / 2) return true;
  // In another language only the anchors can be looked for, and a translation may spell even a name in its own way.
  return !isSameLanguage(summary.text, task.quote) && (kept > 0 || anchors.length < 2);
}

/** `summary` is the block that stands in for the history, if there is one. */
export function taskPresence(task: Task, { blocks }: Context, summary: ContextBlock | undefined): TaskPresence {
  if (blocks.some((block) => block.key === task.key)) return "whole";
  if (summary && mayParaphrase(summary, task)) return "reworded";
  const content = blocks.filter((block) => block.kind !== "tool_schema" && block.kind !== "media");
  const mustQuote = (block: ContextBlock): boolean =>
    block.bytes > SHORT_BYTES &&
    (block.kind === "tool_result" || (isInstruction(block) && task.hasCommonTerms === true));
  const holdsTask = (block: ContextBlock): boolean =>
    mustQuote(block) ? quotes(block.text, task.quote) : restates(block.text, task, RESTATEMENT);
  return content.slice(0, MAX_BLOCKS_READ).some(holdsTask) ? "reworded" : "lost";
}

// Content that agents send with one request only, by design. Its going is no loss.
import { type ContextBlock, isConversation, isInstruction } from "../context/context.ts";
import type { Parent } from "../lineage/parent.ts";
import { commonPrefix } from "../text/similarity.ts";

const TEMPLATE_LENGTH = 12;

/** Whether `lost` is context that came with the parent's question, or an attempt at an answer and its correction. */
export function isSingleUse(lost: ContextBlock[], { context: { blocks }, summary }: Parent): boolean {
  if (summary.called || lost.some((block) => block.kind !== "text")) return false;
  const lastTurn = blocks.slice(blocks.findLastIndex((block) => block.role === "assistant") + 1);
  const keepsQuestion = lastTurn.some((block) => block.role === "user" && !lost.includes(block));
  const isBeside = (block: ContextBlock): boolean =>
    isInstruction(block)
      ? block !== blocks.find(isInstruction) && Boolean(summary.newInstructions)
      : lastTurn.includes(block);
  if (keepsQuestion && lost.every(isBeside)) return true;
  const tail = blocks.filter(isConversation).slice(-lost.length);
  return lost.length <= 4 && lost[0]!.role === "assistant" && lost.every((block, at) => block === tail[at]);
}

/** Whether `now` is the system prompt `was` without whole lines at its end, which came with the parent's question. */
export function isPromptWithoutContext(was: ContextBlock, now: ContextBlock, { summary }: Parent): boolean {
  if (!isInstruction(was) || summary.called || !summary.newInstructions) return false;
  const kept = now.text.trimEnd();
  // In a conversation's first step all text is new, so that tells nothing.
  return summary.parent !== undefined && was.text.startsWith(kept) && /^ *\r?\n/.test(was.text.slice(kept.length));
}

/** Whether `part` is within `text`, from the start of a line or a label to the end of a line. */
function isWholeLines(text: string, at: number, part: string): boolean {
  return (
    /(^|\n|[:>] ?)$/.test(text.slice(Math.max(0, at - 2), at)) && /^($|\r?\n|<)/.test(text.slice(at + part.length))
  );
}

/** Whether `was` is `now` in a wrapper that goes around the newest message only. `newest` is that message now. */
export function isUnwrapped(was: ContextBlock, now: ContextBlock, newest: ContextBlock): boolean {
  const at = was.text.lastIndexOf(now.text);
  if (at < 0 || now.text === "") return false;
  const [opening, closing] = [was.text.slice(0, at), was.text.slice(at + now.text.length)];
  if (newest !== now && newest.text.startsWith(opening) && newest.text.endsWith(closing)) return true;
  const isTemplate = closing !== "" && newest !== now && commonPrefix(opening, newest.text) >= TEMPLATE_LENGTH;
  return was.role === "user" && (isTemplate || isWholeLines(was.text, at, now.text));
}

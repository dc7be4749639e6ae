// Whether two calls are made by the same agent for the same purpose. Many senders name no agent, and those that do often
// give a side call the main agent's name, so this goes by instructions and tools.
import { type Context, isInstruction } from "../context/context.ts";
import { toolSetOf } from "../context/turns.ts";
import { endsInNote } from "../diff/align.ts";
import { related } from "../text/similarity.ts";
import type { Overlap } from "./overlap.ts";

/** How a program asks about a chat. A person who takes part in one does not speak of "the user". */
const ABOUT_CHAT =
  /\b(this|the|our)( above| preceding| whole)? (conversation|chat|transcript|dialogue)\b|\ba (\w+ )?title\b|\bthe user (might|may|could|would)\b|\bfollow-up questions\b|(以上|上述|这段)(对话|内容)|对话标题/i;
const LONGEST_QUESTION = 1000;

const firstInstruction = ({ blocks }: Context): string | undefined => blocks.find(isInstruction)?.text;
export const hasInstructions = ({ blocks }: Context): boolean => blocks.some(isInstruction);
export const hasTools = ({ blocks }: Context): boolean => blocks[0]?.kind === "tool_schema";

export const speaksOfChat = (text: string): boolean => text.length < LONGEST_QUESTION && ABOUT_CHAT.test(text);

/** A call that quotes a conversation to title or judge it differs from one that lost its prompt only in its words. */
export function asksAboutChat({ blocks }: Context): boolean {
  const last = blocks.at(-1);
  return last?.role === "user" && speaksOfChat(last.text);
}

/** A call that has other instructions does another job, whatever history it quotes. */
export function doSameJob(a: Context, b: Context): boolean {
  const first = firstInstruction(a);
  const second = firstInstruction(b);
  if (first === second) return true;
  if (first === undefined || second === undefined) {
    return a.model === b.model && hasTools(a) === hasTools(b) && !asksAboutChat(a) && !asksAboutChat(b);
  }
  const keys = new Set(a.blocks.filter(isInstruction).map((block) => block.key));
  return b.blocks.some((block) => keys.has(block.key)) || related(first, second);
}

/** Whatever its instructions, a call with the same tools, the whole history and the reply is the next of its run. */
export function takesOver({ context: before, hasReply, lost }: Overlap, context: Context): boolean {
  const hasSameTools = hasTools(context) && toolSetOf(before) === toolSetOf(context);
  return hasReply && lost === 0 && hasSameTools && !endsInNote(context.blocks);
}

// Agents without tool calls put a tool's output, or a validator's complaint, into a user message. No person wrote it.
import { mentionsFailure } from "../text/failure.ts";
import type { ContextBlock } from "./context.ts";
import { isAssistant, isUserText } from "./turns.ts";

/** A command for the program, as agents without tool calls write one: in a code block, a tag, JSON or after a label. */
const WRITTEN_COMMAND = /```|<\/[\w:-]{1,40}>|^[ \t]{0,8}(\{|Action:)/m;

/** How programs open a message that holds a result. People do not write so. */
const OPENS_AS_RESULT = /^\s*[[{<`]|^[^\n.?!]{0,40}\b(result|observation|output|response|returned)s?\b/i;

export const opensAsResult = (text: string): boolean => OPENS_AS_RESULT.test(text);

/** The assistant's text just before the user's block at `index`, if a program could have run or parsed that text. */
export function commandBefore(blocks: ContextBlock[], index: number): ContextBlock | undefined {
  const previous = blocks[index - 1];
  const answersText = blocks[index]?.role === "user" && isAssistant(previous) && previous?.kind === "text";
  return answersText && WRITTEN_COMMAND.test(previous.text) ? previous : undefined;
}

/** Whether the block at `index` both follows such a command and reads as the program's answer to it. */
export function isProgramAnswer(blocks: ContextBlock[], index: number): boolean {
  const block = blocks[index];
  if (!block || !isUserText(block) || !commandBefore(blocks, index)) return false;
  return opensAsResult(block.text) || mentionsFailure(block.text);
}

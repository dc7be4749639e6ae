// A conversation as turns, which are the same in every format however it divides them into messages.
import type { Block } from "../../formats/types.ts";
import { type Context, type ContextBlock, isConversation } from "./context.ts";

/** Text shorter than this, such as "Yes", is the same in two places by chance. */
export const TELLING_BYTES = 20;

/** Whether finding this block twice means that it is the same block. */
export const isTelling = (block: ContextBlock): boolean => block.kind === "tool_call" || block.bytes >= TELLING_BYTES;

export const isAssistant = (block: Block | undefined): boolean => block?.role === "assistant";
export const isUserText = (block: Block | undefined): boolean => block?.role === "user" && block.kind === "text";
export const isBlankText = (block: Block | undefined): boolean => block?.kind === "text" && block.text.trim() === "";

export const isCall = (block: Block): boolean => block.kind === "tool_call";

/** The text blocks among `blocks`, as one text. Programs join and split the parts of a message as they please. */
export const proseOf = (blocks: ContextBlock[]): string =>
  blocks.flatMap((block) => (block.kind === "text" ? block.text : [])).join("\n");

/** Each run of the assistant's blocks, as their indexes. */
export function assistantTurns(blocks: ContextBlock[]): number[][] {
  const turns: number[][] = [];
  for (const [index, block] of blocks.entries()) {
    if (!isAssistant(block)) continue;
    if (!isAssistant(blocks[index - 1])) turns.push([]);
    turns.at(-1)?.push(index);
  }
  return turns;
}

/** What stands between the assistant's turns: the first input, and each later one. Instructions are left out. */
export function inputTurns(blocks: ContextBlock[]): ContextBlock[][] {
  const turns: ContextBlock[][] = [[]];
  for (const block of blocks.filter(isConversation)) {
    if (isAssistant(block)) turns.push([]);
    else turns.at(-1)?.push(block);
  }
  return turns.filter((turn) => turn.length > 0);
}

/** The blocks after the assistant's last turn, which are what the model is asked to answer. */
export const newestInput = (blocks: ContextBlock[]): ContextBlock[] =>
  blocks.slice(blocks.findLastIndex(isAssistant) + 1).filter(isConversation);

/** The same for two requests that offer the same tools, in any order. It is empty if there are none. */
export const toolSetOf = ({ blocks }: Context): string =>
  blocks
    .flatMap((block) => (block.kind === "tool_schema" ? block.key : []))
    .sort()
    .join();

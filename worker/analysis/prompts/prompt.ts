// An agent's prompt: its instructions and its tools. Nobody registers one, so it is known by a hash of its text.
import { sha256 } from "../../text.ts";
import { type Context, type ContextBlock, isConversation, isInstruction } from "../context/context.ts";
import { foldNamesAndNumbers, foldSlots } from "./slots.ts";

export interface PromptKeys {
  /** The same for prompts that differ only in their slots, and in the order of their tools. */
  id: string;
  /** The same for those that differ only in names and numbers, too. */
  family: string;
  /** Of the names of its tools. Absent if it has none. */
  toolset?: string;
}

/** A prompt with its slots folded. */
export interface PromptText {
  instructions: string;
  /** Each tool's schema, by its name in alphabetical order. */
  tools: Map<string, string>;
}

const ID_LENGTH = 12;
const shortHash = (text: string): string => sha256(text).slice(0, ID_LENGTH);

/** The tools and instructions that come before the conversation. A system message further on is a note about one turn. */
export function promptBlocks({ blocks }: Context): ContextBlock[] {
  const end = blocks.findIndex(isConversation);
  return end < 0 ? blocks : blocks.slice(0, end);
}

export const instructionsOf = (context: Context): ContextBlock[] => promptBlocks(context).filter(isInstruction);

export function promptTextOf(context: Context, metadataValues: string[]): PromptText {
  const schemas = promptBlocks(context).filter(({ kind }) => kind === "tool_schema");
  const tools = schemas.map(({ name = "", text }): [string, string] => [name, foldSlots(text)]);
  return {
    instructions: instructionsOf(context)
      .map(({ text }) => foldSlots(text, metadataValues))
      .join("\n\n"),
    tools: new Map(tools.toSorted(([a], [b]) => (a < b ? -1 : 1))),
  };
}

/** Undefined for a request with neither instructions nor tools. */
export function promptKeysOf(context: Context, metadataValues: string[]): PromptKeys | undefined {
  const { instructions, tools } = promptTextOf(context, metadataValues);
  if (instructions === "" && tools.size === 0) return undefined;
  const schemas = [...tools.values()].join();
  return {
    id: shortHash(`prompt ${instructions} ${schemas}`),
    family: shortHash(`family ${foldNamesAndNumbers(instructions)} ${schemas}`),
    toolset: tools.size > 0 ? shortHash([...tools.keys()].join()) : undefined,
  };
}

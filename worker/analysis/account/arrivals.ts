// The blocks that a step is the first to hold, each with what is known of where its text came from. Detectors that judge
// a text by itself read only these, so a run's history is judged once and not at every step.
import { isObject, parseJson } from "../../formats/json.ts";
import { type ContextBlock, isConversation } from "../context/context.ts";
import { commandBefore } from "../context/program-text.ts";
import { isAssistant } from "../context/turns.ts";
import type { Parent } from "../lineage/parent.ts";
import type { Join } from "../tools/tool-join.ts";
import type { Account } from "./account.ts";

export interface Arrival {
  block: ContextBlock;
  /** Whether it comes after the assistant's last turn, so that it is what the model is asked to answer. */
  isNewest: boolean;
  /** The recorded tool call whose result it holds. */
  join: Join | undefined;
  /** For a tool's output: the block that asked for it. That is the assistant's text where there are no tool calls. */
  askedBy: ContextBlock | undefined;
}

function askerOf(blocks: ContextBlock[], index: number): ContextBlock | undefined {
  const block = blocks[index];
  return block?.kind === "tool_result" ? blocks[block.call ?? -1] : commandBefore(blocks, index);
}

export function arrivalsOf(
  blocks: ContextBlock[],
  account: Account,
  parent: Parent | undefined,
  joins: Join[],
): Arrival[] {
  const isSetup = (index: number): boolean => blocks[index]?.role === "system";
  const laterIndexes = (pairs: [number, number][] = []): number[] => pairs.map(([, now]) => now).filter(isSetup);
  // The account has every block of a sibling as entering, though its instructions and tools were there before.
  const unchanged = new Set(laterIndexes(parent?.alignment.kept));
  // A result that is stored and loaded can come back with another layer of escapes.
  const grownResults = (parent?.alignment.changed ?? []).flatMap(([was, now]) =>
    blocks[now]!.kind === "tool_result" && blocks[now]!.bytes > parent!.context.blocks[was]!.bytes ? now : [],
  );
  const indexes = new Set([
    ...laterIndexes(parent?.alignment.changed),
    ...grownResults,
    ...account.entering,
  ]).difference(unchanged);
  const lastTurn = blocks.findLastIndex(isAssistant);
  const joinsByBlock = new Map(joins.map((join) => [join.block, join]));
  return [...indexes].flatMap((index) => {
    const block = blocks[index];
    if (!block) return [];
    const isNewest = index > lastTurn && isConversation(block);
    return { block, isNewest, join: joinsByBlock.get(index), askedBy: askerOf(blocks, index) };
  });
}

/** Whether it is what a tool returned, in a result or in an ordinary message. */
export const isOutput = ({ block, join, askedBy }: Arrival): boolean =>
  block.kind === "tool_result" || join !== undefined || askedBy !== undefined;

/** The arguments of the call that asked for it. They are empty if that call is unknown. */
export function argumentsOf({ askedBy, join }: Arrival): Record<string, unknown> {
  const given = askedBy?.kind === "tool_call" ? askedBy.text : join?.record.args;
  const value = typeof given === "string" ? parseJson(given) : given;
  return isObject(value) ? value : {};
}

export const toolOf = ({ block, join }: Arrival): string | undefined => block.name ?? join?.record.name;

const SOURCE_ARGUMENT = /path|file|^(ur[li]|cmd|commands?|code|script|expression|pattern|keystrokes|chars)$/i;
const SOURCE_TOOL = /bash|shell|exec|terminal|repl(?![a-z])|python|eval|grep|file|browse|console|logs?(?![a-z])/i;

/** Whether the tool passes on text that somebody else wrote: a file, a page, or what a command printed. */
export function isRelayed(arrival: Arrival): boolean {
  if (arrival.askedBy?.kind === "text" || SOURCE_TOOL.test(toolOf(arrival) ?? "")) return true;
  return Object.keys(argumentsOf(arrival)).some((name) => SOURCE_ARGUMENT.test(name));
}

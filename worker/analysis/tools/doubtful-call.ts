// A call that a program would not run in the ordinary way: it is written as text, or its tool was not offered. Some
// programs run such calls all the same, so a step's summary only notes it, and the next step notes what came of it.
import { clip } from "../../text.ts";
import type { Arrival } from "../account/arrivals.ts";
import { type Context, type ContextBlock, isInstruction } from "../context/context.ts";
import { opensAsResult } from "../context/program-text.ts";
import { isCall, isUserText, proseOf } from "../context/turns.ts";
import { quoteAt, SNIPPET_LENGTH } from "../findings/evidence.ts";
import type { DoubtfulCall } from "../summary/step-summary.ts";
import { mentionsFailure } from "../text/failure.ts";
import { findWrittenCall } from "./written-call.ts";

const isSchema = (block: ContextBlock): boolean => block.kind === "tool_schema";

function unofferedCall({ blocks, held }: Context, calls: ContextBlock[]): DoubtfulCall | undefined {
  // A thread, a cache or a stored prompt can hold tools. A chain of responses holds only those that a search loaded.
  const searchesTools = blocks.some((block) => isSchema(block) && block.name?.includes("tool_search"));
  if (held.some(({ kind }) => kind !== "item" && kind !== "previous_response" && kind !== "conversation"))
    return undefined;
  const schemas = blocks.filter(isSchema);
  // With no schema at all, it is likelier that the tools were not captured.
  if (schemas.length === 0 || searchesTools) return undefined;
  const names = new Set(schemas.map(({ name }) => name));
  const call = calls.find(({ name }) => name && !names.has(name));
  if (!call?.name) return undefined;
  const { name } = call;
  // A namespace holds its functions inside its schema, and the provider's own tools have longer names than their calls.
  const declares = (block: ContextBlock): boolean =>
    (isSchema(block) || block.kind === "other") &&
    (block.text.includes(`"name":${JSON.stringify(name)}`) || (block.isBuiltIn === true && block.text.includes(name)));
  if (blocks.some(declares)) return undefined;
  return { kind: "unoffered", tool: clip(name, SNIPPET_LENGTH), snippet: clip(call.text, SNIPPET_LENGTH) };
}

function writtenCall({ blocks }: Context, schemas: ContextBlock[], text: string): DoubtfulCall | undefined {
  const offered = new Set(schemas.map(({ name }) => name));
  const prompt = offered.size === 0 ? proseOf(blocks.filter(isInstruction)) : "";
  const describesTools = /\b(tools?|functions?)\b/i.test(prompt);
  const isDescribed = (name: string): boolean =>
    describesTools &&
    [`\n${name}(`, `- ${name}(`, `"name": "${name}"`, `"name":"${name}"`].some((form) => prompt.includes(form));
  if (offered.size === 0 && !describesTools) return undefined;
  const call = findWrittenCall(text, (name) => offered.has(name) || isDescribed(name));
  // A prompt that describes tools asks for calls in text. A model that stops after one is waiting for its result.
  if (!call || (offered.size === 0 && !call.goesOn)) return undefined;
  const isRecounted =
    !call.isMarkup && call.goesOn && blocks.some((block) => isCall(block) && block.name === call.tool);
  if (isRecounted) return undefined;
  return { kind: offered.size > 0 ? "written" : "prompted", tool: call.tool, snippet: quoteAt(text, call.at).after };
}

/** `sent` is the request as it was sent, with its deferred tools. `before` is the request that it goes on from. */
export function doubtfulCallOf(
  sent: Context | undefined,
  replyBlocks: ContextBlock[],
  before: Context | undefined,
): DoubtfulCall | undefined {
  if (!sent) return undefined;
  const calls = replyBlocks.filter(isCall);
  if (calls.length > 0) return unofferedCall(sent, calls);
  // A model whose tools were left out in the middle of its work still knows them, and can call them only in text.
  const { blocks } = sent.blocks.some(isSchema) ? sent : (before ?? sent);
  // A server looks for calls only after the reasoning, so one that the model wrote inside it leaves the reply empty.
  const reasoning = replyBlocks.findLast(({ kind }) => kind === "reasoning")?.text ?? "";
  const prose = proseOf(replyBlocks);
  return writtenCall(sent, blocks.filter(isSchema), prose.trim() === "" ? reasoning : prose);
}

/** Whether the blocks that follow the call's reply bring what it returned. */
export function bringsResultOf({ kind, tool }: DoubtfulCall, arrivals: Arrival[]): boolean {
  return arrivals.some(({ block, isNewest, join }) => {
    if (!isNewest && !isInstruction(block)) return false;
    const { text } = block;
    if (kind === "unoffered")
      return block.name === tool && block.kind === "tool_result" && !block.isError && !mentionsFailure(text);
    if (block.kind === "tool_result" || join) return true;
    const isMessage = isUserText(block) || block.message !== undefined;
    return isMessage && (opensAsResult(text) || (kind === "prompted" && text.includes(tool)));
  });
}

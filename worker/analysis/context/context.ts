// What a model read in one call, as blocks that can be compared with another call's.
import { LRUCache } from "lru-cache";
import { canonicalJson, parseJson } from "../../formats/json.ts";
import type { Block, ParsedRequest } from "../../formats/types.ts";
import { byteLength, sha256 } from "../../text.ts";
import { mediaTokens } from "../tokens/media-tokens.ts";
import { estimateTokens } from "../tokens/estimate.ts";

export interface ContextBlock extends Block {
  /** Equal for blocks with the same content. Position, call ids, cache markers and JSON spacing do not count. */
  key: string;
  bytes: number;
  /** An estimate. Null for media whose cost cannot be worked out. */
  tokens: number | null;
  /** For a tool result: the index of the call that it answers. */
  call?: number;
}

export interface Context extends Pick<ParsedRequest, "format" | "model" | "maxOutputTokens" | "held" | "cache"> {
  blocks: ContextBlock[];
}

/** What a template leaves when its value is missing. It instructs no more than no prompt does. */
const MISSING_VALUE = /^\s*(undefined|null|None|\[object (Object|Promise)\])?\s*$/;

export const isInstruction = (block: Block): boolean =>
  block.role === "system" &&
  block.kind !== "tool_schema" &&
  !(block.text.length < 40 && MISSING_VALUE.test(block.text));
export const isConversation = (block: Block): boolean => block.role !== "system";
export const sumBytes = (blocks: ContextBlock[]): number => blocks.reduce((sum, block) => sum + block.bytes, 0);
export const sumTokens = (blocks: ContextBlock[]): number =>
  blocks.reduce((sum, block) => sum + (block.tokens ?? 0), 0);

interface Measure {
  text: string;
  bytes: number;
  tokens: number;
  asText?: string;
  asJson?: string;
}

// Hashing encodes to UTF-8, which would make all lone surrogates alike.
const digest = (text: string): string => sha256(text.isWellFormed() ? text : JSON.stringify(text)).slice(0, 16);

/** Gives each result the call that it answers. Ids can be missing or reused, so the latest turn's calls come first. */
function linkResults(blocks: ContextBlock[]): void {
  const earlier = new Map<string | undefined, number>();
  let open: number[] = [];
  let isCalling = false;
  blocks.forEach((block, index) => {
    if (block.kind === "tool_call") {
      // Calls without ids belong to one turn only if one message holds them.
      const isNewTurn = !isCalling || (!block.callId && block.message !== blocks[index - 1]?.message);
      if (isNewTurn) for (const at of open.splice(0)) earlier.set(blocks[at]!.callId, at);
      open.push(index);
    } else if (block.kind === "tool_result") {
      const { callId, name } = block;
      const isUnnamed = (at: number): boolean => !callId || !blocks[at]!.callId;
      block.call =
        open.find((at) => callId && blocks[at]!.callId === callId) ??
        (callId ? earlier.get(callId) : undefined) ??
        open.find((at) => isUnnamed(at) && blocks[at]!.name === name) ??
        open.find(isUnnamed);
      earlier.delete(callId);
      open = open.filter((at) => at !== block.call);
      block.name = blocks[block.call ?? -1]?.name ?? name;
    }
    isCalling = block.role === "assistant" && (isCalling || block.kind === "tool_call");
  });
}

/** Reads the steps of one trace. History repeats in every call, so each text is hashed and estimated once. */
export class ContextReader {
  readonly #measures = new LRUCache<string, Measure>({
    maxSize: 16 * 2 ** 20,
    sizeCalculation: ({ text }) => text.length + 200,
  });

  read(request: ParsedRequest): Context {
    const { format, model, maxOutputTokens, held, cache, blocks } = request;
    const measured = this.measure(blocks, model);
    linkResults(measured);
    return { format, model, maxOutputTokens, held, cache, blocks: measured };
  }

  measure(blocks: Block[], model: string | null): ContextBlock[] {
    return blocks.map((block) => {
      const measure = this.#measureText(block.text);
      const isJson = block.kind === "tool_call" || block.kind === "tool_schema";
      const hash = isJson
        ? (measure.asJson ??= digest(canonicalJson(parseJson(block.text || "{}") ?? block.text)))
        : (measure.asText ??= digest(block.text.trim()));
      return {
        ...block,
        // The first copy of a text stands in for the rest, so contexts that are held together share it.
        text: measure.text,
        key: `${block.role} ${block.kind} ${hash}${block.kind === "tool_call" ? block.name?.slice(0, 100) : ""}`,
        bytes: block.media?.bytes ?? measure.bytes,
        tokens: block.media ? mediaTokens(block.media, model) : measure.tokens,
      };
    });
  }

  #measureText(text: string): Measure {
    let measure = this.#measures.get(text);
    if (!measure) {
      measure = { text, bytes: byteLength(text), tokens: estimateTokens(text) };
      this.#measures.set(text, measure);
    }
    return measure;
  }
}

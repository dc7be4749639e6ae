import { field } from "./gemini-fields.ts";
import { count, isObject, type JsonObject, object, objects, omit } from "./json.ts";
import type { Usage } from "./types.ts";

export const UNKNOWN_USAGE: Usage = {
  prompt: null,
  completion: null,
  total: null,
  cacheRead: null,
  cacheWrite: null,
  reasoning: null,
};

const sumOf = (prompt: number | null, completion: number | null): number | null =>
  prompt === null || completion === null ? null : prompt + completion;

function geminiUsage(usage: JsonObject): Usage {
  const tokens = (name: string): number | undefined => count(field(usage, `${name}TokenCount`));
  const [prompt, total, fromTools] = [tokens("prompt"), tokens("total"), tokens("toolUsePrompt") ?? 0];
  if (prompt === undefined) return UNKNOWN_USAGE;
  // Protobuf leaves out a count that is zero.
  const completion = (tokens("candidates") ?? 0) + (tokens("thoughts") ?? 0);
  return {
    // What Google's own tools fetched is billed as input, and was not in the request.
    extra: fromTools > 0 ? [{ ...UNKNOWN_USAGE, prompt: fromTools, completion: 0, total: fromTools }] : undefined,
    prompt,
    completion,
    total: total === undefined ? prompt + completion : Math.max(0, total - fromTools),
    cacheRead: tokens("cachedContent") ?? 0,
    cacheWrite: null,
    reasoning: tokens("thoughts") ?? null,
  };
}

/** Converse, whose inputTokens leaves the cached tokens out, and AI SDK 5, which has other names for those. */
function flatUsage(usage: JsonObject): Usage {
  const readApart = count(usage.cacheReadInputTokens ?? usage.cacheReadInputTokenCount);
  const writtenApart = count(usage.cacheWriteInputTokens ?? usage.cacheWriteInputTokenCount);
  const input = count(usage.inputTokens);
  const prompt = input === undefined ? null : input + (readApart ?? 0) + (writtenApart ?? 0);
  const completion = count(usage.outputTokens) ?? null;
  return {
    prompt,
    completion,
    total: count(usage.totalTokens) ?? sumOf(prompt, completion),
    cacheRead: readApart ?? count(usage.cachedInputTokens) ?? null,
    cacheWrite: writtenApart ?? null,
    cacheWriteForHour: count(objects(usage.cacheDetails).find(({ ttl }) => ttl === "1h")?.inputTokens) || undefined,
    reasoning: count(usage.reasoningTokens) ?? null,
  };
}

function aiSdkUsage(usage: JsonObject): Usage {
  const [input, output] = [object(usage.inputTokens), object(usage.outputTokens)];
  const [prompt, completion] = [count(input.total) ?? null, count(output.total) ?? null];
  return {
    prompt,
    completion,
    total: sumOf(prompt, completion),
    cacheRead: count(input.cacheRead) ?? null,
    cacheWrite: count(input.cacheWrite) ?? null,
    cacheWriteForHour: count(object(object(usage.raw).cache_creation).ephemeral_1h_input_tokens) || undefined,
    reasoning: count(output.reasoning) ?? null,
  };
}

/** Reads usage by its own field names and not by the response's format, because gateways mix them. */
export function readUsage(body: JsonObject): Usage {
  const usage = object(body.usage ?? object(body.x_groq ?? body.result).usage);
  const metadata = field(body, "usageMetadata");
  if (isObject(metadata) && !body.usage) return geminiUsage(metadata);
  if (isObject(usage.inputTokens)) return aiSdkUsage(usage);
  if (usage.inputTokens !== undefined) return flatUsage(usage);

  const input = object(usage.prompt_tokens_details ?? usage.input_tokens_details);
  const output = object(usage.completion_tokens_details ?? usage.output_tokens_details);
  const readApart = count(usage.cache_read_input_tokens);
  const writtenApart = count(usage.cache_creation_input_tokens);

  // Anthropic's input_tokens leaves the cached tokens out. OpenAI's has them in.
  const inputTokens = count(usage.input_tokens);
  const whole = inputTokens === undefined ? undefined : inputTokens + (readApart ?? 0) + (writtenApart ?? 0);
  const prompt = count(usage.prompt_tokens) ?? whole ?? null;
  const completion = count(usage.completion_tokens ?? usage.output_tokens) ?? null;
  const passes = objects(usage.iterations).filter((pass) => pass.type !== "message");
  return {
    extra:
      passes.length > 0 ? passes.slice(0, 16).map((pass) => readUsage({ usage: omit(pass, "iterations") })) : undefined,
    prompt,
    completion,
    total: count(usage.total_tokens) ?? sumOf(prompt, completion),
    cacheRead:
      count(input.cached_tokens) ?? readApart ?? count(usage.prompt_cache_hit_tokens ?? usage.cached_tokens) ?? null,
    cacheWrite: count(input.cache_write_tokens) ?? writtenApart ?? null,
    cacheWriteForHour: count(object(usage.cache_creation).ephemeral_1h_input_tokens) || undefined,
    reasoning: count(output.reasoning_tokens ?? output.thinking_tokens) ?? null,
  };
}

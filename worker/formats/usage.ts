import { count, type JsonObject, object, objects, omit } from "./json.ts";
import type { Usage } from "./types.ts";

export const UNKNOWN_USAGE: Usage = {
  prompt: null,
  completion: null,
  total: null,
  cacheRead: null,
  cacheWrite: null,
  reasoning: null,
};

/** Reads usage by its own field names and not by the response's format, because gateways mix them. */
export function readUsage(body: JsonObject): Usage {
  const usage = object(body.usage ?? object(body.x_groq).usage);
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
    total: count(usage.total_tokens) ?? (prompt === null || completion === null ? null : prompt + completion),
    cacheRead:
      count(input.cached_tokens) ?? readApart ?? count(usage.prompt_cache_hit_tokens ?? usage.cached_tokens) ?? null,
    cacheWrite: count(input.cache_write_tokens) ?? writtenApart ?? null,
    cacheWriteForHour: count(object(usage.cache_creation).ephemeral_1h_input_tokens) || undefined,
    reasoning: count(output.reasoning_tokens ?? output.thinking_tokens) ?? null,
  };
}

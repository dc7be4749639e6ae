import type { UsageCounts } from "../format.ts";
import { count, type JsonObject, oneOf } from "../json.ts";
import { TIERS } from "../types.ts";
import { field } from "./fields.ts";

/** Gemini has no `usage` field. A gateway that adds one beside `usageMetadata` is taken at its word. */
export function readUsage(_usage: JsonObject, body: JsonObject): UsageCounts {
  if (body.usage) return {};
  const metadata = field(body, "usageMetadata");
  const tokens = (name: string): number | undefined => count(field(metadata, `${name}TokenCount`));
  const prompt = tokens("prompt");
  if (prompt === undefined) return {};
  const total = tokens("total");
  // What Google's own tools fetched is billed as input, and was not in the request.
  const fetched = tokens("toolUsePrompt") ?? 0;
  return {
    prompt,
    // Protobuf leaves out a count that is zero.
    completion: (tokens("candidates") ?? 0) + (tokens("thoughts") ?? 0),
    cacheRead: tokens("cachedContent") ?? 0,
    total: total === undefined ? undefined : Math.max(0, total - fetched),
    reasoning: tokens("thoughts"),
    tier: oneOf(TIERS, field(metadata, "serviceTier")),
    passes: fetched > 0 ? [{ prompt: fetched, completion: 0 }] : undefined,
  };
}

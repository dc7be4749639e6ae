// What each provider caches, and for how long, as their guides state it.
import { canonicalJson, object, string } from "../../formats/json.ts";
import type { ParsedRequest } from "../../formats/types.ts";
import type { Context } from "../context/context.ts";

const MINUTE_MS = 60_000;

/** What a request says about caching, apart from the markers on its blocks. */
export interface CacheOptions {
  /** A marker for the whole request, which the provider puts on the last block. */
  marksEnd: boolean;
  ttl: string | undefined;
  /** The parameters that are part of what is cached, as JSON. */
  settings: Record<string, string>;
}

export function cacheOptionsOf({ body, format }: ParsedRequest): CacheOptions {
  const settings =
    format === "bedrock-converse"
      ? {
          "toolConfig.toolChoice": object(body.toolConfig).toolChoice,
          "additionalModelRequestFields.thinking": object(body.additionalModelRequestFields).thinking,
        }
      : format === "anthropic-messages"
        ? {
            tool_choice: body.tool_choice,
            thinking: body.thinking,
            "output_config.effort": object(body.output_config).effort,
          }
        : {
            prompt_cache_key: body.prompt_cache_key,
            response_format: body.response_format,
            "text.format": object(body.text).format,
          };
  return {
    marksEnd: Boolean(body.cache_control),
    ttl: string(object(body.cache_control ?? body.prompt_cache_options).ttl ?? body.prompt_cache_retention),
    settings: Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, canonicalJson(value)])),
  };
}

export interface CacheRules {
  /** The indexes of the blocks that a cache entry ends with. Undefined if the provider caches any prefix by itself. */
  markers: number[] | undefined;
  /** A shorter prefix is not cached. */
  minimum: number;
  lifetimeMs: number;
}

/** How many blocks before a marker Anthropic looks for an earlier entry. */
export const LOOK_BACK = 20;

const MINIMUMS: [model: RegExp, tokens: number][] = [
  [/opus-4[.-][56]|haiku-4[.-]5|gemini-[3-9]/, 4096],
  [/opus-4[.-]7|3([.-]5)?-haiku|gemini/, 2048],
  [/opus-[5-9]|fable|claude-[a-z]+-5[.-]5/, 512],
];

function minutesOf(ttl: string | undefined): number {
  const [, amount, unit] = /^(\d{1,4})([mh])$/.exec(ttl ?? "") ?? [];
  return Number(amount ?? 0) * (unit === "h" ? 60 : 1);
}

/** `isCaching` is whether the provider reported cached tokens: a gateway can add markers that we do not see. */
export function cacheRulesOf({ model: name, format, blocks, cache }: Context, isCaching: boolean): CacheRules {
  const model = name?.toLowerCase() ?? "";
  const marked = [...blocks.keys()].filter(
    (at) => blocks[at]!.cacheMarker || (cache.marksEnd && at === blocks.length - 1),
  );
  const isClaude = model.includes("claude");
  const needsMarkers = isClaude && (marked.length > 0 || (!format.startsWith("openai") && !isCaching));
  const asked = Math.max(
    minutesOf(cache.ttl),
    ...marked.slice(-4).map((at) => minutesOf(blocks[at]!.cacheMarker?.ttl)),
  );
  const usual = isClaude ? 5 : /gpt-(5\.[6-9]|[6-9])/.test(model) ? 30 : 10;
  return {
    markers: needsMarkers ? marked : undefined,
    minimum: MINIMUMS.find(([pattern]) => pattern.test(model))?.[1] ?? 1024,
    lifetimeMs: (asked || usual) * MINUTE_MS,
  };
}

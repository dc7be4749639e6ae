// What each provider caches, and for how long, as their guides state it.
import { formatOf } from "../../formats/registry.ts";
import type { Context } from "../context/context.ts";

export const MINUTE_MS = 60_000;

/** How many blocks before a marker Anthropic looks for an earlier entry. */
export const LOOK_BACK = 20;
/** Anthropic accepts no more markers than this in one request. */
const MAX_MARKERS = 4;

export interface CacheRules {
  /** The indexes of the blocks that a cache entry ends with. Undefined if the provider caches any prefix by itself. */
  markers: number[] | undefined;
  /** A prefix of fewer tokens is not cached. */
  minimum: number;
  lifetimeMs: number;
}

const USUAL_MINIMUM = 1024;
/** The first that matches applies. */
const MINIMUMS = [
  { models: /opus-4[.-][56]|haiku-4[.-]5|gemini-[3-9]/, tokens: 4096 },
  { models: /opus-4[.-]7|3([.-]5)?-haiku|gemini/, tokens: 2048 },
  { models: /opus-[5-9]|fable|claude-[a-z]+-5[.-]5/, tokens: 512 },
];

/** OpenAI keeps these models' entries for up to a day, unless the request asks for `in_memory`. That is no promise. */
const KEPT_FOR_A_DAY = /gpt-(5(\.[1-5])?|4\.1)(?![\d.]|-mini|-nano)/;

/** Older Claude models drop the thinking of earlier turns themselves, so it makes no difference whether that is sent. */
const KEEPS_THINKING = /opus-4[.-][5-9](?!\d)|sonnet-4[.-][6-9](?!\d)|(opus|sonnet)-[5-9](?!\d)|fable/;

/** Whether the reasoning of earlier turns is part of the prefix that the model caches. */
export const cachesReasoning = ({ model }: Context): boolean => KEEPS_THINKING.test(model?.toLowerCase() ?? "");

/** How long an entry lasts if the request asks for no number of minutes or hours. */
function usualMinutes(model: string, ttl: string | undefined): number {
  if (ttl === undefined && KEPT_FOR_A_DAY.test(model)) return 24 * 60;
  if (model.includes("claude")) return 5;
  return /gpt-(5\.[6-9]|[6-9])/.test(model) ? 30 : 10;
}

/** A lifetime such as `5m` or `1h` in minutes, and 0 for anything else. */
function minutesOf(ttl: string | undefined): number {
  const [, amount, unit] = /^(\d{1,4})([mh])$/.exec(ttl ?? "") ?? [];
  return Number(amount ?? 0) * (unit === "h" ? 60 : 1);
}

/** `reportsCaching` is whether the provider reported cached tokens: a gateway can add markers that we do not see. */
export function cacheRulesOf(context: Context, reportsCaching: boolean): CacheRules {
  const { blocks, cache } = context;
  const model = context.model?.toLowerCase() ?? "";
  const markers = blocks.flatMap((block, index) => {
    const isMarkedAsEnd = cache.marksEnd && index === blocks.length - 1;
    return block.cacheMarker || isMarkedAsEnd ? index : [];
  });
  const seesAllMarkers = markers.length > 0 || (formatOf(context).cache.needsMarkers && !reportsCaching);
  const lifetimes = [cache.ttl, ...markers.slice(-MAX_MARKERS).map((index) => blocks[index]?.cacheMarker?.ttl)];
  const askedMinutes = Math.max(...lifetimes.map(minutesOf));
  return {
    markers: cache.onlyAtMarkers || (model.includes("claude") && seesAllMarkers) ? markers : undefined,
    minimum: MINIMUMS.find(({ models }) => models.test(model))?.tokens ?? USUAL_MINIMUM,
    lifetimeMs: (askedMinutes || usualMinutes(model, cache.ttl)) * MINUTE_MS,
  };
}

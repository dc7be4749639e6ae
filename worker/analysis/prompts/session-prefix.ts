// A slot early in a prompt can make each session pay for the rest of the prompt again. One trace shows only that this may be
// so. It takes a second session, soon after and with another value in the slot, to show that it is.
import type { Usage } from "../../formats/types.ts";
import { excerpt } from "../../text.ts";
import { cacheRulesOf } from "../cache/rules.ts";
import { type Context, isInstruction, sumTokens } from "../context/context.ts";
import { SNIPPET_LENGTH } from "../findings/evidence.ts";
import type { StepState } from "../summary/step-state.ts";
import { commonPrefix } from "../text/similarity.ts";
import { promptBlocks, type PromptKeys } from "./prompt.ts";
import { foldSlots } from "./slots.ts";

export interface SessionPrefix {
  path: string;
  /** The text around the slot. This is captured text. */
  quote: string;
  /** An estimate of the tokens that the slot keeps from being shared, and what they cost over the price of a hit. */
  tokens: number;
  dollars?: number;
}

/** How much of a quote comes before the slot. */
const LEAD_IN = 40;

/** For the first step of a trace: what a slot in its instructions would cost, if the step did not read that from the cache. */
export function sessionPrefixOf(
  context: Context,
  { usage, state }: { usage: Usage; state: StepState },
  metadataValues: string[],
): SessionPrefix | undefined {
  const { markers, minimum } = cacheRulesOf(context, Boolean(usage.cacheRead || usage.cacheWrite));
  const blocks = promptBlocks(context);
  if (state !== "ok" || usage.cacheRead === null || sumTokens(blocks) < minimum) return undefined;
  const offsets = blocks.map((block) =>
    isInstruction(block) ? commonPrefix(block.text, foldSlots(block.text, metadataValues)) : Infinity,
  );
  const slotIndex = blocks.findIndex((block, index) => offsets[index]! < block.text.length);
  const slotBlock = blocks[slotIndex];
  if (!slotBlock) return undefined;
  const offset = offsets[slotIndex]!;

  const upTo = (lastIndex: number | undefined): number => sumTokens(blocks.slice(0, (lastIndex ?? -1) + 1));
  // A provider that caches by markers can share only whole marked prefixes. The others share up to the first difference.
  const cacheable = markers ? upTo(markers.at(-1)) : sumTokens(blocks);
  const beforeSlot = markers
    ? upTo(markers.findLast((index) => index < slotIndex))
    : upTo(slotIndex - 1) + ((slotBlock.tokens ?? 0) * offset) / slotBlock.text.length;
  const shareable = beforeSlot < minimum ? 0 : beforeSlot;
  const tokens = Math.round(cacheable - shareable);
  if (tokens < minimum || usage.cacheRead > shareable + tokens / 2) return undefined;
  return { path: slotBlock.path, quote: excerpt(slotBlock.text, offset - LEAD_IN, SNIPPET_LENGTH), tokens };
}

/** The start of a session whose prefix may be its own. */
export interface SessionStart {
  at: number;
  variant: string;
}

/** Tells apart the exact texts of one prompt. */
export const variantOf = ({ prompt, setupKey }: { prompt?: PromptKeys; setupKey?: string }): string =>
  `${prompt?.id} ${setupKey}`;

/** No provider keeps an entry for less than this. */
export const CACHE_LIFETIME_MS = 300_000;
/** An entry can be read only once the call that writes it has begun to answer. */
const WRITING_MS = 3000;

/** Whether `later` could have read what `earlier` cached, had their slots not differed. */
export function missesEntryOf(later: SessionStart, earlier: SessionStart): boolean {
  const promptOf = ({ variant }: SessionStart): string | undefined => variant.split(" ")[0];
  const age = later.at - earlier.at;
  const isAlive = age >= WRITING_MS && age <= CACHE_LIFETIME_MS;
  return isAlive && promptOf(later) === promptOf(earlier) && later.variant !== earlier.variant;
}

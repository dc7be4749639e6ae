// Measures what two requests share, in the provider's tokens. verdict.ts has a worked example of each figure.
import type { Usage } from "../../formats/types.ts";
import { contextSizeOf } from "../../formats/usage.ts";
import { type Context, type ContextBlock, heldHistoryOf, isConversation, sumTokens } from "../context/context.ts";
import { isHeldFor } from "../context/effective.ts";
import type { Pair } from "../diff/align.ts";
import type { Parent } from "../lineage/parent.ts";
import { extendsHeldHistory } from "../lineage/relation.ts";
import type { PrefixChange } from "./types.ts";

interface Sharing {
  parent: Parent;
  /** The later request, and what the provider reported of it. */
  context: Context;
  usage: Usage;
  pairs: Pair[];
  /** The earlier request's markers. Undefined if the provider caches any prefix by itself. */
  markers: number[] | undefined;
}

/** The provider's count over our estimate. It is 1 unless both are known and cover the same content. */
function scaleOf({ blocks, held }: Context, usage: Usage): number {
  const prompt = contextSizeOf(usage);
  const estimate = sumTokens(blocks);
  const isAllEstimated = held.length === 0 && blocks.every((block) => block.tokens !== null);
  return prompt && estimate && isAllEstimated ? prompt / estimate : 1;
}

/** What the provider holds is all of the earlier call's input but the tools and instructions that are sent anew. */
function heldTokensOf(parent: Parent, context: Context): number {
  if (!extendsHeldHistory(parent)) return 0;
  const { cacheRead, cacheWrite } = parent.summary.usage;
  const prompt = contextSizeOf(parent.summary.usage);
  // A thread also keeps cache markers that we do not see. What the earlier call read and wrote shows how far they reach.
  const marked = heldHistoryOf(context)?.kind === "thread" ? (cacheRead ?? 0) + (cacheWrite ?? 0) : 0;
  const sentAnew = parent.context.blocks.filter((block) => !isHeldFor(context, block));
  return Math.max(0, Math.min(marked || Infinity, prompt ?? 0) - sumTokens(sentAnew));
}

export class SharedTokens {
  readonly scale: number;
  /** The tokens of all that the two requests share. */
  readonly total: number;
  readonly #blocks: ContextBlock[];
  readonly #pairs: Pair[];
  readonly #markers: number[] | undefined;
  readonly #heldTokens: number;

  constructor({ parent, context, usage, pairs, markers }: Sharing) {
    this.#blocks = context.blocks;
    this.#pairs = pairs;
    this.#markers = markers;
    this.#heldTokens = heldTokensOf(parent, context);
    this.scale = scaleOf(context, usage);
    this.total = this.#from(0);
  }

  /** The shared tokens that come before a change. */
  before({ at, offset = 0, reusable }: PrefixChange): number {
    const block = this.#blocks[at]!;
    // Only an edit has text before it in its own block, and only a provider with no markers can read part of a block.
    const hasLead = reusable !== undefined && !this.#markers;
    const leadShare = hasLead ? offset / (block.text.length || 1) : 0;
    const lead = this.scale * leadShare * (block.tokens ?? 0);
    return this.total - this.#from(at) + lead;
  }

  /** The tokens that a change would cost if it were the only one. */
  lostTo(change: PrefixChange): number {
    const block = this.#blocks[change.at]!;
    const characters = this.#unaffectedCharacters(change, block);
    const unaffected = (this.scale * (block.tokens ?? 0) * characters) / (block.text.length || 1);
    return Math.max(0, Math.round(this.#from(this.#firstLostBlock(change, block)) - unaffected));
  }

  /** The shared tokens from one block on. Held history comes after the instructions, so any change to those loses it. */
  #from(first: number): number {
    const blocks = this.#pairs.flatMap(([, index]) => (index >= first ? this.#blocks[index]! : []));
    return this.scale * sumTokens(blocks) + this.#heldTokens;
  }

  /**
   * With markers, all is lost back to the marker before the change. A marker in the conversation is taken to move along
   * with it, so that earlier calls have left an entry that ends just before any message.
   */
  #firstLostBlock({ at }: PrefixChange, block: ContextBlock): number {
    if (!this.#markers || isConversation(block)) return at;
    const markerBefore = this.#markers.findLast((marker) => marker < at) ?? -1;
    return markerBefore + 1;
  }

  /** The characters of an edited block that are new in any case, or that are read from the cache in spite of the edit. */
  #unaffectedCharacters({ reusable, offset = 0 }: PrefixChange, block: ContextBlock): number {
    if (reusable === undefined) return 0;
    const lost = this.#markers ? offset + reusable : reusable;
    return block.text.length - lost;
  }
}

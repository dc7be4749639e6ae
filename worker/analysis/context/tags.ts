// Finds the texts that an agent has tagged in the blocks of its requests.
import { LRUCache } from "lru-cache";
import { squash } from "../tools/result-match.ts";
import type { ContextBlock } from "./context.ts";

/** Each new block is searched for each text, so their number is bounded. */
export const MAX_TAGGED_TEXTS = 1000;

export interface TaggedText {
  label: string;
  text: string;
  /** The text in the form in which it is looked for, where escapes, quotes and spacing do not count. */
  wanted: string;
}

export class Tags {
  /** Summaries name a text by its index here. A new tag can shift those, so the whole trace is then analysed again. */
  readonly texts: TaggedText[];
  /** The ids of the tags that could not be read, and whose texts are therefore missing from `texts`. */
  readonly damaged: string[];
  readonly #found = new LRUCache<string, number[]>({ max: 50_000 });

  constructor(tags: { label: string; texts: string[] }[], damaged: string[] = []) {
    this.damaged = damaged;
    const all = tags.flatMap(({ label, texts }) => texts.map((text) => ({ label, text, wanted: squash(text) })));
    const distinct = new Map(all.map((each) => [`${each.label}\0${each.wanted}`, each]));
    this.texts = [...distinct.values()].filter(({ wanted }) => wanted !== "").slice(0, MAX_TAGGED_TEXTS);
  }

  /** The indexes of the tagged texts that a block holds. */
  in(block: ContextBlock): number[] {
    if (this.texts.length === 0) return [];
    let found = this.#found.get(block.key);
    if (!found) {
      const text = squash(block.text);
      found = [...this.texts.keys()].filter((at) => text.includes(this.texts[at]!.wanted));
      this.#found.set(block.key, found);
    }
    return found;
  }
}

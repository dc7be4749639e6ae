// Finds the texts that an agent has tagged in the blocks of its requests.
import { LRUCache } from "lru-cache";
import { sha256 } from "../../text.ts";
import { squash } from "../tools/result-match.ts";
import type { ContextBlock } from "./context.ts";

/** Each new block is searched for each text, so their number is bounded. */
export const MAX_TAGGED_TEXTS = 1000;

export interface TaggedText {
  /** How summaries name it. It is a hash of `label` and `wanted`, so that a later tag leaves it as it is. */
  id: number;
  label: string;
  text: string;
  /** The text in the form in which it is looked for, where escapes, quotes and spacing do not count. */
  wanted: string;
}

function taggedText(label: string, text: string): TaggedText {
  const wanted = squash(text);
  const id = Number.parseInt(sha256(`${label}\0${wanted}`).slice(0, 12), 16);
  return { id, label, text, wanted };
}

/** Those of `texts` that a block holds. */
export function textsIn(block: ContextBlock, texts: TaggedText[]): TaggedText[] {
  if (texts.length === 0) return [];
  const squashed = squash(block.text);
  return texts.filter(({ wanted }) => squashed.includes(wanted));
}

export class Tags {
  readonly #texts: TaggedText[];
  readonly #byId: Map<number, TaggedText>;
  /** The ids of the tags that could not be read, and whose texts are therefore not looked for. */
  readonly damaged: string[];
  readonly #found = new LRUCache<string, number[]>({ max: 50_000 });

  constructor(tags: { label: string; texts: string[] }[], damaged: string[] = []) {
    this.damaged = damaged;
    const all = tags.flatMap(({ label, texts }) => texts.map((text) => taggedText(label, text)));
    this.#byId = new Map(all.map((each) => [each.id, each]));
    this.#texts = [...this.#byId.values()].filter(({ wanted }) => wanted !== "").slice(0, MAX_TAGGED_TEXTS);
  }

  /** The ids of the tagged texts that a block holds. */
  in(block: ContextBlock): number[] {
    if (this.#texts.length === 0) return [];
    let found = this.#found.get(block.key);
    if (!found) {
      found = textsIn(block, this.#texts).map(({ id }) => id);
      this.#found.set(block.key, found);
    }
    return found;
  }

  /** The text with an id that `in` gave. */
  text(id: number): TaggedText {
    return this.#byId.get(id)!;
  }

  /** The texts that analysis treats differently than it did with `earlier`: those added, dropped, respelled or moved. */
  changedSince(earlier: Tags): TaggedText[] {
    const [before, now] = [earlier.#textsSharedWith(this), this.#textsSharedWith(earlier)];
    // Order counts, since texts that overlap take a block's tokens in turn.
    const unchanged = new Set(now.filter(({ id }, index) => id === before[index]?.id).map(({ id }) => id));
    return [...earlier.#texts, ...this.#texts].filter(({ id }) => !unchanged.has(id));
  }

  #textsSharedWith(other: Tags): TaggedText[] {
    const spellings = new Map(other.#texts.map(({ id, text }) => [id, text]));
    return this.#texts.filter(({ id, text }) => spellings.get(id) === text);
  }
}

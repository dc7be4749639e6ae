// Token counts and similarity, from the caller's providers or without any.
import { isCount } from "./check.ts";
import { ProviderError } from "./errors.ts";
import { type Features, featuresOf, overlap } from "./features.ts";
import { pushBounded } from "./lists.ts";
import type { EmbeddingProvider, Tokenizer } from "./types.ts";

/** Roughly how many tokens a character takes, by its UTF-16 code. */
function weightOf(code: number): number {
  const isSpace = code <= 32;
  if (isSpace) return 0;
  if (code < 128) {
    const isDigit = code >= 48 && code <= 57;
    const isLetter = (code >= 65 && code <= 90) || (code >= 97 && code <= 122);
    return isDigit || isLetter ? 0.25 : 0.5;
  }
  const isChineseJapaneseOrKorean = code >= 0x2e80 && code < 0xd800;
  return isChineseJapaneseOrKorean ? 1 : 0.35;
}

const APPROXIMATE: Tokenizer = {
  name: "approximate",
  count(text) {
    let tokens = 0;
    for (let at = 0; at < text.length; at++) tokens += weightOf(text.charCodeAt(at));
    return Math.ceil(tokens);
  },
};

/** A text as it is compared. */
export interface Reading extends Features {
  /** Its embedding, scaled to length 1. Absent until the provider has answered. */
  vector?: Float32Array;
  /** Its overlaps with its neighbours and the task, which every report asks for again. */
  overlaps?: { terms: Set<number>; value: number }[];
}

function unitVector(given: ArrayLike<number>): Float32Array {
  const vector = Float32Array.from(given);
  const length = Math.sqrt(vector.reduce((sum, each) => sum + each * each, 0));
  if (!(length > 0 && length < Infinity))
    throw new ProviderError("An embedding must be a list of numbers that are not all 0.");
  return vector.map((each) => each / length);
}

const KEPT_OVERLAPS = 6;

function overlapOf(a: Reading, { terms }: Reading): number {
  a.overlaps ??= [];
  for (const known of a.overlaps) if (known.terms === terms) return known.value;
  const value = overlap(a.terms, terms);
  pushBounded(a.overlaps, { terms, value }, KEPT_OVERLAPS);
  return value;
}

export class Providers {
  tokenizer: Tokenizer;
  embedder: EmbeddingProvider | undefined;
  /** The time spent in the caller's providers, which no budget counts. */
  spentMs = 0;
  readonly pending = new Set<Promise<void>>();
  readonly #vectors = new Map<string, Float32Array>();
  readonly #cacheSize: number;
  readonly #warn: (message: string) => void;

  constructor(
    tokenizer: Tokenizer | undefined,
    embedder: EmbeddingProvider | undefined,
    cacheSize: number,
    warn: (message: string) => void,
  ) {
    this.tokenizer = tokenizer ?? APPROXIMATE;
    this.embedder = embedder;
    this.#cacheSize = cacheSize;
    this.#warn = warn;
  }

  count(texts: string[], tokenizer = this.tokenizer): number[] {
    if (tokenizer === APPROXIMATE) return texts.map((text) => APPROXIMATE.count(text));
    let counts: number[];
    try {
      counts = this.#timed(
        () => (texts.length > 1 && tokenizer.countBatch?.(texts)) || texts.map((text) => tokenizer.count(text)),
      );
    } catch (cause) {
      throw new ProviderError(`The tokenizer ${tokenizer.name} threw.`, { cause });
    }
    if (counts.length === texts.length && counts.every((each) => isCount(each))) return counts;
    throw new ProviderError(`The tokenizer ${tokenizer.name} must give one whole number for each text.`);
  }

  /** A reading gains its vector when the provider answers. Until then, or if that fails, its terms stand in. */
  read(texts: string[]): Reading[] {
    const readings = texts.map((text): Reading => ({ ...featuresOf(text), vector: this.#vectors.get(text) }));
    const { embedder } = this;
    const wanted = [...texts.keys()].filter((at) => !readings[at]!.vector);
    if (!embedder || wanted.length === 0) return readings;
    const keep = (vectors: ArrayLike<number>[]): void => {
      if (embedder !== this.embedder) return;
      for (const [order, at] of wanted.entries()) {
        const vector = unitVector(vectors[order] ?? []);
        readings[at]!.vector = vector;
        this.#vectors.set(texts[at]!, vector);
      }
      for (const oldest of this.#vectors.keys()) {
        if (this.#vectors.size <= this.#cacheSize) break;
        this.#vectors.delete(oldest);
      }
    };
    const fail = (error: unknown): void =>
      this.#warn(`The embedder ${embedder.name} failed, so terms are compared: ${String(error)}`);
    try {
      const asked = wanted.map((at) => texts[at]!);
      const answer = this.#timed(
        () => (asked.length > 1 && embedder.embedBatch?.(asked)) || asked.map((text) => embedder.embed(text)),
      );
      if (Array.isArray(answer) && !answer.some((each) => "then" in each)) keep(answer as ArrayLike<number>[]);
      else {
        const work: Promise<void> = Promise.resolve(answer)
          .then((each) => Promise.all(each.map(async (vector) => vector)))
          .then(keep)
          .catch(fail)
          .finally(() => this.pending.delete(work));
        this.pending.add(work);
      }
    } catch (error) {
      fail(error);
    }
    return readings;
  }

  /** From 0 to 1. Texts that share `enough` of their terms count as fully related. */
  relate(a: Reading, b: Reading, enough: number): number {
    const u = a.vector;
    const v = b.vector;
    if (!u || u.length !== v?.length) return Math.min(1, overlapOf(a, b) / enough);
    let cosine = 0;
    for (let at = 0; at < u.length; at++) cosine += u[at]! * v[at]!;
    const [unrelated, related] = this.embedder?.range ?? [0.15, 0.5];
    return Math.max(0, Math.min(1, (cosine - unrelated) / (related - unrelated)));
  }

  forget(): void {
    this.#vectors.clear();
  }

  #timed<Result>(work: () => Result): Result {
    const start = performance.now();
    try {
      return work();
    } finally {
      this.spentMs += performance.now() - start;
    }
  }
}

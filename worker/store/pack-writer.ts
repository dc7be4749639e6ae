import { sha256 } from "../text.ts";
import { compress } from "./compression.ts";
import { encodeEntry, type Entry, type EntryRef } from "./entries.ts";

/** Reading one entry decompresses its whole pack, so a pack is closed at this size. A larger entry has one to itself. */
const PACK_BYTES = 2 ** 20;

/** A pack up to this size is a D1 row. At this size, a month of storage in D1 costs as much as one write to R2. */
const INLINE_BYTES = 4096;

export interface SealedPack {
  data: Buffer;
  /** Set if the pack belongs in R2: its name under the trace's prefix, and the hash that a read checks. */
  object?: { name: string; sha256: string };
}

/** Gathers what one post adds to one trace. Entries that are compressed together share their repeated text. */
export class PackWriter {
  readonly #sealed: SealedPack[] = [];
  #parts: Uint8Array[] = [];
  #size = 0;

  /** The returned pack number counts from this writer's first. */
  add(entry: Entry<unknown>): EntryRef {
    const parts = encodeEntry(entry);
    const size = parts.reduce((sum, part) => sum + part.length, 0);
    if (this.#size + size > PACK_BYTES) this.seal();
    const ref = { pack: this.#sealed.length, at: this.#size };
    this.#parts.push(...parts);
    this.#size += size;
    return ref;
  }

  /** Closes the open pack, and returns all so far. */
  seal(): SealedPack[] {
    if (this.#size > 0) {
      const data = compress(Buffer.concat(this.#parts));
      const object = data.length > INLINE_BYTES ? { name: crypto.randomUUID(), sha256: sha256(data) } : undefined;
      this.#sealed.push({ data, object });
      this.#parts = [];
      this.#size = 0;
    }
    return this.#sealed;
  }
}

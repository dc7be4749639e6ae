// How much of each segment the segments before it have already said.
import type { Entry } from "./window.ts";

export interface Repeat {
  share: number;
  /** The segment that said most of it first. */
  source: Entry | undefined;
}

/** The first holder of each shingle. A window has tens of thousands, and a Map of them took most of a plan's time. */
class Owners {
  /** A hash table with open addressing. A slot is two numbers: the shingle plus one, so that 0 is empty, and its owner. */
  #slots = new Int32Array(2);
  #count = 0;

  /** Keeps the table at most half full. */
  makeRoom(more: number): void {
    const old = this.#slots;
    if (4 * (this.#count + more) <= old.length) return;
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(4 * (this.#count + more))));
    this.#count = 0;
    for (let at = 0; at < old.length; at += 2) if (old[at] !== 0) this.claim(old[at]! - 1, old[at + 1]!);
  }

  /** Gives the shingle's owner, which is `claimant` if it had none. */
  claim(shingle: number, claimant: number): number {
    const slots = this.#slots;
    const mask = slots.length - 2;
    let at = (shingle ^ (shingle >>> 15)) & mask;
    for (; slots[at] !== 0; at = (at + 2) & mask) if (slots[at] === shingle + 1) return slots[at + 1]!;
    this.#count++;
    slots[at] = shingle + 1;
    slots[at + 1] = claimant;
    return claimant;
  }
}

/** Keeps its work for as long as the window only grows. */
export class Repeats {
  #owners = new Owners();
  #readings: Entry["reading"][] = [];
  #found: Repeat[] = [];

  clear(): void {
    this.#owners = new Owners();
    this.#readings = [];
    this.#found = [];
  }

  of(entries: Entry[]): Repeat[] {
    if (this.#readings.some((reading, at) => reading !== entries[at]?.reading)) this.clear();
    const owners = this.#owners;
    owners.makeRoom(
      entries.slice(this.#readings.length).reduce((sum, { reading }) => sum + reading!.shingles.length, 0),
    );
    for (let at = this.#readings.length; at < entries.length; at++) {
      const reading = entries[at]!.reading!;
      let repeated = 0;
      let source = -1;
      let margin = 0;
      for (const shingle of reading.shingles) {
        const owner = owners.claim(shingle, at);
        if (owner !== at) {
          repeated++;
          // The Boyer-Moore vote finds the owner of a majority of the shingles without a count for each owner.
          if (margin === 0) source = owner;
          margin += owner === source ? 1 : -1;
        }
      }
      this.#readings.push(reading);
      this.#found.push({ share: repeated / (reading.shingles.length || 1), source: entries[source] });
    }
    return this.#found;
  }
}

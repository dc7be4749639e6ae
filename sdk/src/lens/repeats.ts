// How much of each segment the segments before it have already said.
import type { Entry } from "./window.ts";

export interface Repeat {
  share: number;
  /** The segment that said most of it first. */
  source: Entry | undefined;
}

/** Keeps its work for as long as the window only grows. */
export class Repeats {
  #first = new Map<number, number>();
  #read: Entry["reading"][] = [];
  #found: Repeat[] = [];

  of(entries: Entry[]): Repeat[] {
    if (this.#read.some((reading, at) => reading !== entries[at]?.reading))
      [this.#first, this.#read, this.#found] = [new Map(), [], []];
    const first = this.#first;
    for (let at = this.#read.length; at < entries.length; at++) {
      const reading = entries[at]!.reading!;
      let [seen, source, lead] = [0, -1, 0];
      for (const shingle of reading.shingles) {
        const owner = first.get(shingle);
        if (owner === undefined) first.set(shingle, at);
        else if (owner !== at) {
          seen++;
          // A majority vote needs no tally.
          if (lead === 0) source = owner;
          lead += owner === source ? 1 : -1;
        }
      }
      this.#read.push(reading);
      this.#found.push({ share: seen / reading.shingles.length, source: entries[source] });
    }
    return this.#found;
  }
}

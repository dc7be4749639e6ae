// The one mechanism that keeps a result under the size cap.
import { ServiceError } from "../../errors.ts";
import { argument, phrase } from "../../phrase.ts";
import { formatNumber } from "../../numbers.ts";
import { byteLength, characterStart, sha256 } from "../../text.ts";
import { belongsTo, type Cursor, invalidCursor, type Resolved, writeCursor } from "./cursor.ts";
import type { Renderings } from "./renderings.ts";

/** The JSON-RPC message and an MCP result's own fields, around our JSON. */
const ENVELOPE_BYTES = 220;
/** Room for the briefest rendering of most items. */
const BRIEF_ITEM_BYTES = 800;
/** Room for one character of a text, however it is escaped. */
const CHARACTER_BYTES = 32;
/** No position is longer than this one, so a cursor for it shows how much room a cursor can take. */
const LONGEST_POSITION = [9_999_999_999_999, 9_999_999_999, 99_999_999];

/** What a value adds to an MCP result, which holds it twice: as JSON, and again as a string of that JSON. */
function resultBytesOf(value: unknown, room = Infinity): number {
  const json = JSON.stringify(value);
  // An exact count is not worth the time for a value that cannot fit.
  if (json.length > room) return 2 * json.length;
  return byteLength(json) + byteLength(JSON.stringify(json));
}

interface PagerOptions {
  cap: number;
  /** The query's name, and whatever decides which items there are. */
  scope: unknown[];
  cursor: Cursor | undefined;
  resolved: Resolved;
}

/** One list of a result, whose items are read only if a page gets to them. */
export interface Section<Item> {
  length: number;
  /** Undefined ends the page before the item, as for one that is not ready. */
  renderings(index: number): Renderings<Item> | undefined | Promise<Renderings<Item> | undefined>;
  /** For a list that can grow in the middle: lets a cursor find its item again. */
  idOf?(index: number): string | undefined;
}

const NO_FINGERPRINT = 0;

/** An item's id as a number that fits in a position. */
const fingerprintOf = (id: string | undefined): number =>
  id === undefined ? NO_FINGERPRINT : Number.parseInt(sha256(id).slice(0, 6), 16) + 1;

/** Fills one page of a result. A query calls `reserve` once, then adds its items, and ends by reading `cursor`. */
export class Pager {
  /** Where this page starts. Empty on the first. */
  readonly start: number[];
  readonly #options: PagerOptions;
  /** The bytes that a page with no items yet has for them. */
  #roomWhenEmpty = 0;
  #room = 0;
  #sectionCount = 0;
  #itemCount = 0;
  #next: number[] | undefined;
  #hasShortenedItem = false;

  constructor(options: PagerOptions) {
    const { cursor, scope } = options;
    if (cursor && !belongsTo(cursor, scope)) throw invalidCursor("belongs to another call");
    this.#options = options;
    this.start = cursor?.position ?? [];
  }

  /**
   * Reserves room for a result's fixed fields, which is all of it but the items of its lists. Of several candidates, it
   * takes and returns the first that leaves half of the page for items, or else the last.
   */
  reserve<Fixed extends object>(...candidates: Fixed[]): Fixed {
    const { cap } = this.#options;
    const cursor = { continuation_cursor: this.#write(LONGEST_POSITION) };
    const sizeOf = (fields: Fixed): number => resultBytesOf({ ...fields, ...cursor }) + ENVELOPE_BYTES;
    const fixed = candidates.find((each) => sizeOf(each) <= cap / 2) ?? candidates.at(-1)!;
    this.#roomWhenEmpty = cap - sizeOf(fixed);
    this.#room = this.#roomWhenEmpty;
    if (this.#room < 0) throw this.#tooSmall(BRIEF_ITEM_BYTES);
    return fixed;
  }

  /** The fullest rendering that an empty page could hold. Undefined if that has to wait for the next page. */
  take<Item>(renderings: Renderings<Item>): { item: Item } | undefined {
    let bytes = 0;
    for (const render of renderings) {
      const item = render();
      bytes = resultBytesOf(item, this.#roomWhenEmpty);
      if (bytes > this.#roomWhenEmpty) continue;
      if (bytes > this.#room) return undefined;
      this.#room -= bytes;
      this.#itemCount++;
      if (render !== renderings[0]) this.#hasShortenedItem = true;
      return { item };
    }
    // No page can hold it. The items before it are still delivered, and the next page reports the error.
    if (this.#room < this.#roomWhenEmpty) return undefined;
    throw this.#tooSmall(bytes);
  }

  /**
   * This page's items of one list. Lists fill the pages in the order in which they are asked for, so a position is the
   * number of a list, an index in it, and the fingerprint of the item there.
   */
  async section<Item>(section: Section<Item>, firstIndex = 0): Promise<Item[]> {
    const number = this.#sectionCount;
    this.#sectionCount++;
    const [startSection = 0] = this.start;
    if (this.#next || number < startSection) return [];

    const isResumed = this.start.length > 0 && number === startSection;
    const items: Item[] = [];
    for (let index = isResumed ? this.#resume(section) : firstIndex; index < section.length; index++) {
      const renderings = await section.renderings(index);
      const taken = renderings && this.take(renderings);
      if (!taken) {
        this.stopAt([number, index, fingerprintOf(section.idOf?.(index))]);
        break;
      }
      items.push(taken.item);
    }
    return items;
  }

  /** As `section`, for items that are at hand. */
  list<Source, Item>(
    sources: Source[],
    renderings: (source: Source, index: number) => Renderings<Item>,
    idOf?: (source: Source) => string,
  ): Promise<Item[]> {
    return this.section({
      length: sources.length,
      renderings: (index) => renderings(sources[index]!, index),
      idOf: (index) => idOf?.(sources[index]!),
    });
  }

  /** The longest start of `text` that fits, in whole characters. */
  slice(text: string): string {
    const upTo = (length: number): string => text.slice(0, characterStart(text, length));
    let low = 0;
    let high = Math.min(text.length, Math.ceil(this.#room / 2));
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (resultBytesOf(upTo(middle)) <= this.#room) low = middle;
      else high = middle - 1;
    }
    if (upTo(low) === "" && text !== "") throw this.#tooSmall(CHARACTER_BYTES);
    return upTo(low);
  }

  /** Ends the page. The next one has `position` as its `start`. */
  stopAt(position: number[]): void {
    this.#next = position;
  }

  get isFirstPage(): boolean {
    return this.start.length === 0;
  }

  get itemCount(): number {
    return this.#itemCount;
  }

  /** The size of the page so far. */
  get usedBytes(): number {
    return this.#options.cap - this.#room;
  }

  get cap(): number {
    return this.#options.cap;
  }

  /** Whether anything was shortened, or left for another page. */
  get isPartial(): boolean {
    return this.#hasShortenedItem || this.#next !== undefined;
  }

  /** Null on the last page. */
  get cursor(): string | null {
    return this.#next ? this.#write(this.#next) : null;
  }

  /** The index of the item that the cursor stopped at. If the list has changed since, it is looked for on both sides. */
  #resume(section: Section<unknown>): number {
    const [, index = 0, fingerprint = NO_FINGERPRINT] = this.start;
    const isAt = (at: number): boolean => at < section.length && fingerprintOf(section.idOf?.(at)) === fingerprint;
    if (fingerprint === NO_FINGERPRINT || isAt(index)) return index;
    for (let distance = 1; distance <= Math.max(index, section.length); distance++) {
      if (isAt(index + distance)) return index + distance;
      if (index >= distance && isAt(index - distance)) return index - distance;
    }
    return index;
  }

  #write(position: number[]): string {
    return writeCursor(this.#options.scope, this.#options.resolved, position);
  }

  #tooSmall(itemBytes: number): ServiceError {
    const needed = this.#options.cap - this.#roomWhenEmpty + itemBytes;
    return new ServiceError(
      "invalid_argument",
      phrase`${argument("max_bytes")} is too small for this page. Use ${formatNumber(needed)} or more.`,
    );
  }
}

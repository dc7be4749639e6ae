// The one mechanism that keeps a result under the size cap.
import { ServiceError } from "../../errors.ts";
import { byteLength, characterStart, formatNumber, sha256 } from "../../text.ts";
import { checkOf, type Cursor, invalidCursor, type Pins, writeCursor } from "./cursor.ts";
import { argument, phrase } from "../../phrase.ts";

/** The JSON-RPC message and the result's own fields, around the two forms. */
const ENVELOPE_BYTES = 220;
/** Room for the briefest form of most items. */
const BRIEF_ITEM_BYTES = 800;
/** No position is longer than this one. */
const FARTHEST = [9_999_999_999_999, 99_999_999, 99_999_999];

/** What a value adds to an MCP result, which holds it as JSON and again as JSON text. */
function resultBytesOf(value: unknown, room = Infinity): number {
  const json = JSON.stringify(value);
  return json.length > room ? 2 * json.length : byteLength(json) + byteLength(JSON.stringify(json));
}

/** Ways to show one item, from whole to briefest. Each brief one says how to read the rest. */
export type Forms<Item> = (() => Item)[];

export interface PagerOptions {
  cap: number;
  /** The query's name, and whatever decides which items there are. */
  scope: unknown[];
  cursor: Cursor | undefined;
  pins?: Pins;
}

export interface Section<Item> {
  length: number;
  /** Undefined ends the page before an item that is not ready. */
  forms(index: number): Forms<Item> | undefined | Promise<Forms<Item> | undefined>;
  /** For a list that can grow in the middle: lets a cursor find its item again. */
  idOf?(index: number): string | undefined;
}

const fingerprint = (id: string | undefined): number =>
  id === undefined ? 0 : Number.parseInt(sha256(id).slice(0, 6), 16) + 1;

export class Pager {
  /** Where this page starts. Empty on the first. */
  readonly start: number[];
  readonly #options: PagerOptions;
  #emptyRoom = 0;
  #room = 0;
  #sections = 0;
  #next: number[] | undefined;
  #hasBriefItem = false;

  constructor(options: PagerOptions) {
    const { cursor, scope } = options;
    if (cursor && cursor.check !== checkOf(scope, cursor.position)) throw invalidCursor("belongs to another call");
    this.#options = options;
    this.start = cursor?.position ?? [];
  }

  /** Sets room aside for the result without its items. Of several frames it takes the first that leaves half the page. */
  frame<Frame extends object>(...frames: Frame[]): Frame {
    const { cap } = this.#options;
    const cursor = { continuation_cursor: this.#write(FARTHEST) };
    const sizeOf = (frame: Frame): number => resultBytesOf({ ...frame, ...cursor }) + ENVELOPE_BYTES;
    const frame = frames.find((each) => sizeOf(each) <= cap / 2) ?? frames.at(-1)!;
    this.#room = this.#emptyRoom = cap - sizeOf(frame);
    if (this.#room < 0) throw this.#tooSmall(BRIEF_ITEM_BYTES);
    return frame;
  }

  /** The fullest form that any page could hold. Undefined if that has to wait for the next page. */
  take<Item>(forms: Forms<Item>): { item: Item } | undefined {
    let cost = 0;
    for (const form of forms) {
      const item = form();
      cost = resultBytesOf(item, this.#emptyRoom);
      if (cost > this.#emptyRoom) continue;
      if (cost > this.#room) return undefined;
      this.#room -= cost;
      this.#hasBriefItem ||= form !== forms[0];
      return { item };
    }
    if (this.#room < this.#emptyRoom) return undefined;
    throw this.#tooSmall(cost);
  }

  /** This page's items of one list. Lists fill the pages in the order in which they are asked for. */
  async section<Item>(section: Section<Item>, firstIndex = 0): Promise<Item[]> {
    const number = this.#sections++;
    const [startSection = 0] = this.start;
    const items: Item[] = [];
    if (this.#next || number < startSection) return items;
    const from = this.start.length > 0 && number === startSection ? this.#resume(section) : firstIndex;
    for (let index = from; index < section.length; index++) {
      const forms = await section.forms(index);
      const taken = forms && this.take(forms);
      if (!taken) {
        this.stopAt([number, index, fingerprint(section.idOf?.(index))]);
        break;
      }
      items.push(taken.item);
    }
    return items;
  }

  /** As `section`, for items that are at hand. */
  list<Source, Item>(
    sources: Source[],
    forms: (source: Source, index: number) => Forms<Item>,
    idOf?: (source: Source) => string,
  ): Promise<Item[]> {
    return this.section({
      length: sources.length,
      forms: (index) => forms(sources[index]!, index),
      idOf: (index) => idOf?.(sources[index]!),
    });
  }

  /** The longest start of `text` that fits, in whole characters. */
  slice(text: string): string {
    const upTo = (length: number): string => text.slice(0, characterStart(text, length));
    let [low, high] = [0, Math.min(text.length, Math.ceil(this.#room / 2))];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (resultBytesOf(upTo(middle)) <= this.#room) low = middle;
      else high = middle - 1;
    }
    if (upTo(low) === "" && text !== "") throw this.#tooSmall(32);
    return upTo(low);
  }

  stopAt(position: number[]): void {
    this.#next = position;
  }

  get cap(): number {
    return this.#options.cap;
  }

  /** Whether anything was shortened, or left for another page. */
  get isPartial(): boolean {
    return this.#hasBriefItem || this.#next !== undefined;
  }

  /** Null on the last page. */
  get cursor(): string | null {
    return this.#next ? this.#write(this.#next) : null;
  }

  #resume(section: Section<unknown>): number {
    const [, index = 0, print = 0] = this.start;
    const isAt = (at: number): boolean => at < section.length && fingerprint(section.idOf?.(at)) === print;
    if (print === 0 || isAt(index)) return index;
    for (let distance = 1; distance <= Math.max(index, section.length); distance++) {
      if (isAt(index + distance)) return index + distance;
      if (index >= distance && isAt(index - distance)) return index - distance;
    }
    return index;
  }

  #write(position: number[]): string {
    return writeCursor(this.#options.scope, this.#options.pins ?? { traces: [], steps: [] }, position);
  }

  #tooSmall(itemCost: number): ServiceError {
    const needed = this.#options.cap - this.#emptyRoom + itemCost;
    return new ServiceError(
      "invalid_argument",
      phrase`${argument("max_bytes")} is too small for this page. Use ${formatNumber(needed)} or more.`,
    );
  }
}

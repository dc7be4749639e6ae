// Splits a file into its JSON values: one, an array of them, or one on each line.
import { ServiceError } from "../../errors.ts";
import { isObject, nestsTooDeep, parseJson } from "../../formats/json.ts";
import type { Document } from "./types.ts";

/** Above what ingest stores, so that every export is read. Below what overflows the stack. */
const MAX_DEPTH = 1100;

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Whether more text could still make `start` valid JSON. */
function isUnfinished(start: string): boolean {
  try {
    JSON.parse(start);
    return true;
  } catch (error) {
    const position = /at position (\d+)/.exec(String(error))?.[1];
    return position ? Number(position) >= start.length : String(error).includes("end of JSON input");
  }
}

/** The line at which one long document goes wrong. The parser gives a position for only some of its errors. */
function faultyLine(lines: string[]): number {
  let [low, high] = [1, lines.findLastIndex((line) => line.trim()) + 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isUnfinished(`${lines.slice(0, middle).join("\n")}\n`)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const badLine = (line: number): ServiceError =>
  new ServiceError("invalid_json", `Line ${line} is not valid JSON. If the file was cut off there, fetch it again.`);

function bounded<Item>(items: Item[], most: number): Item[] {
  if (items.length <= most) return items;
  throw new ServiceError("too_large", "The file has too many lines or items. Split it, or use ctxtrail import.");
}

function split(text: string, most: number): Document[] {
  const whole = parse(text);
  if (Array.isArray(whole))
    return bounded(whole, most).map((value: unknown, at) => ({ origin: `item ${at + 1}`, value }));
  if (whole !== undefined) return [{ origin: "the file", value: whole }];

  // Files that were joined have a byte order mark in the middle too.
  const lines = bounded(text.split("\n", Math.min(most, text.length) + 1), most).map((line) => line.trim());
  const ends = [lines.find(Boolean), lines.findLast(Boolean)];
  if (ends[0] === undefined) return [];
  if (!ends.some((line) => isObject(parseJson(line ?? "")))) throw badLine(faultyLine(lines));
  return lines.flatMap((line, at) => {
    if (!line) return [];
    const value = parse(line);
    if (value === undefined) throw badLine(at + 1);
    return { origin: `line ${at + 1}`, value };
  });
}

export function readDocuments(text: string, most: number): Document[] {
  const documents = split(text.replace(/^\uFEFF/, ""), most);
  const deep = documents.find(({ value }) => nestsTooDeep(value, MAX_DEPTH));
  if (deep) throw new ServiceError("invalid_json", `The JSON of ${deep.origin} nests deeper than ${MAX_DEPTH} levels.`);
  return documents;
}

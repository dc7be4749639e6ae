// Splits a file into its JSON values: one, an array of them, or one on each line.
import { ServiceError } from "../../errors.ts";
import { parseExactly } from "../../formats/big-integers.ts";
import { isObject, nestsTooDeep, parseJson } from "../../formats/json.ts";
import type { Document } from "./types.ts";

/** Above what ingest stores, so that every export is read. Below what overflows the stack. */
const MAX_DEPTH = 1100;

function tryParse(text: string): unknown {
  try {
    return parseExactly(text);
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
  // A binary search for the first line after which no more text could make the document valid.
  let low = 1;
  let high = lines.findLastIndex((line) => line.trim()) + 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isUnfinished(`${lines.slice(0, middle).join("\n")}\n`)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const badLine = (line: number): ServiceError =>
  new ServiceError("invalid_json", `Line ${line} is not valid JSON. If the file was cut off there, fetch it again.`);

function checkCount<Item>(items: Item[], maxItems: number): Item[] {
  if (items.length <= maxItems) return items;
  throw new ServiceError("too_large", "The file has too many lines or items. Split it, or use ctxtrail import.");
}

function split(text: string, maxItems: number): Document[] {
  const whole = tryParse(text);
  if (Array.isArray(whole))
    return checkCount(whole, maxItems).map((value: unknown, at) => ({ origin: `item ${at + 1}`, value }));
  if (whole !== undefined) return [{ origin: "the file", value: whole }];

  // One line over the limit is enough to refuse the file, so the rest is not split.
  const rawLines = text.split("\n", Math.min(maxItems, text.length) + 1);
  // Trimming also drops the byte order marks that joined files have in the middle.
  const lines = checkCount(rawLines, maxItems).map((line) => line.trim());
  const firstLine = lines.find(Boolean);
  if (firstLine === undefined) return [];
  // If neither end is an object by itself, this is one broken document that spans many lines.
  const isJsonLines = [firstLine, lines.findLast(Boolean)].some((line) => isObject(parseJson(line ?? "")));
  if (!isJsonLines) throw badLine(faultyLine(lines));
  return lines.flatMap((line, at) => {
    if (!line) return [];
    const value = tryParse(line);
    if (value === undefined) throw badLine(at + 1);
    return { origin: `line ${at + 1}`, value };
  });
}

export function readDocuments(text: string, maxItems: number): Document[] {
  const documents = split(text.replace(/^\uFEFF/, ""), maxItems);
  const tooDeep = documents.find(({ value }) => nestsTooDeep(value, MAX_DEPTH));
  if (tooDeep)
    throw new ServiceError("invalid_json", `The JSON of ${tooDeep.origin} nests deeper than ${MAX_DEPTH} levels.`);
  return documents;
}

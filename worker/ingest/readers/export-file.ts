// Our own export. It comes in parts, each with a header line, a line for each record, and an end line that counts them.
import type { RecordList } from "../../../sdk/src/core/wire.ts";
import { ServiceError } from "../../errors.ts";
import { EXPORT_FORMAT, LINE_TYPES } from "../../formats/export-lines.ts";
import { type JsonObject, object, omit } from "../../formats/json.ts";
import { checkSchemaVersion } from "../../schema-version.ts";
import { plural } from "../../numbers.ts";
import type { Document, Item, Reading } from "./types.ts";

const LISTS = new Map<unknown, RecordList>(
  Object.entries(LINE_TYPES).map(([list, type]) => [type, list as RecordList]),
);

export const isExportLine = ({ format, type }: JsonObject): boolean => format === EXPORT_FORMAT || LISTS.has(type);

const broken = (fault: string): ServiceError =>
  new ServiceError("invalid_argument", `${fault} Export the trace again.`);
const cutOff = (origin: string): ServiceError =>
  broken(`The export that begins at ${origin} is cut off: it has no end line.`);
const missingPartWarning = (origin: string): string =>
  `The trace goes on after ${origin}. Export from that line's next_cursor, and import that part too.`;

export function readExport(documents: Document[]): Reading {
  const reading: Reading = { items: [], rejected: [], warnings: [] };
  let part: { origin: string; records: number } | undefined;
  /** Set if the last end line said that the trace goes on. */
  let awaitedPart: { origin: string; cursor: unknown } | undefined;

  for (const { origin, value } of documents) {
    const line = object(value);
    if (line.format === EXPORT_FORMAT) {
      checkSchemaVersion(line.schema_version);
      if (part) throw cutOff(part.origin);
      if (awaitedPart && awaitedPart.cursor !== line.cursor)
        reading.warnings.push(missingPartWarning(awaitedPart.origin));
      part = { origin, records: 0 };
    } else if (!part) {
      throw broken(`There is no export header before ${origin}.`);
    } else if (line.type === "end") {
      if (line.records !== part.records)
        throw broken(`The count at ${origin} does not match the ${plural(part.records, "record")} before it.`);
      awaitedPart = line.next_cursor ? { origin, cursor: line.next_cursor } : undefined;
      part = undefined;
    } else {
      part.records++;
      const list = LISTS.get(line.type);
      const message = `type must be one of ${[...LISTS.keys()].join(", ")}.`;
      if (list) reading.items.push({ origin, list, record: omit(line, "type") } as unknown as Item);
      else reading.rejected.push({ path: origin, code: "invalid_record", message });
    }
  }
  if (part) throw cutOff(part.origin);
  if (awaitedPart) reading.warnings.push(missingPartWarning(awaitedPart.origin));
  return reading;
}

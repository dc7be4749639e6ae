// Blocks as lines to read and to diff.
import { object, parseJson } from "../../worker/formats/json.ts";
import type { Block } from "../../worker/formats/types.ts";
import { plural } from "../../worker/numbers.ts";
import type { ExtraField, Passage } from "../content/passage.ts";
import { indented } from "./layout.ts";
import { asText } from "./values.ts";

/** A signature or encrypted reasoning. Only the provider can read it, and it is often longer than the text beside it. */
const OPAQUE = /^[\w+/=-]{100,}$/;

const withoutOpaque = (value: unknown): unknown =>
  typeof value === "string" && OPAQUE.test(value) ? `[${plural(value.length, "character")}]` : value;

function fieldLines({ name, value }: ExtraField): string[] {
  const text =
    typeof value === "string" ? withoutOpaque(value) : JSON.stringify(value, (_, each) => withoutOpaque(each));
  return `${name}: ${asText(text)}`.split("\n");
}

/** The provider's summary of earlier history. Its block is JSON, which holds long text or is encrypted. */
function compactionLines(json: string): string[] {
  const fields = Object.entries(object(parseJson(json))).map(([name, value]) => ({ name, value }));
  return ["compaction:", ...indented(fields.flatMap(fieldLines))];
}

function blockLines({ kind, text, name, callId, isCompaction }: Block, extraFields: ExtraField[]): string[] {
  const id = callId === undefined ? "" : `  id: ${callId}`;
  const extraLines = extraFields.flatMap(fieldLines);
  if (isCompaction) return [...compactionLines(text), ...extraLines];
  switch (kind) {
    case "tool_call":
      return [...`→ ${name ?? ""}(${text})${id}`.split("\n"), ...extraLines];
    case "tool_result":
      return [...`← ${name ?? "result"}${id}`.split("\n"), ...extraLines, ...text.split("\n")];
    case "reasoning":
      return ["reasoning:", ...indented([...text.split("\n"), ...extraLines])];
    default:
      return [...text.split("\n"), ...extraLines];
  }
}

export const passageLines = ({ extraFields, blocks }: Passage): string[] => [
  ...extraFields.flatMap(fieldLines),
  ...blocks.flatMap((block) => blockLines(block, block.extraFields)),
];

/** A value that has no blocks, such as a parameter. Each item of a list starts a line. */
export const valueLines = (value: unknown): string[] =>
  [value ?? []].flat().flatMap((item: unknown) => asText(item).split("\n"));

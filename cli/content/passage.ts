// A message, a prompt or a reply, as its blocks. The few fields that no block holds are kept beside them.
import { asText, isContainer, isObject } from "../../worker/formats/json.ts";
import { withoutMedia } from "../../worker/formats/media.ts";
import { isWithin } from "../../worker/formats/paths.ts";
import type { Block } from "../../worker/formats/types.ts";

/** A field of the provider's JSON that no block holds, such as a speaker's name, a signature or a cache marker. */
export interface ExtraField {
  name: string;
  value: unknown;
}

export interface Passage {
  /** Those that belong to no one block. */
  extraFields: ExtraField[];
  blocks: (Block & { extraFields: ExtraField[] })[];
}

/** These say what a part is and who speaks, which a block says too. */
const TAGS = ["type", "role"];

const isEmpty = (value: unknown): boolean =>
  value == null || value === "" || (Array.isArray(value) && value.length === 0);

function holds(block: Block, text: string): boolean {
  if (text === block.name || text === block.callId) return true;
  // A description of media, and the JSON of an unknown part, quote several fields on one line.
  if (block.kind === "media" || block.kind === "other") return block.text.includes(text);
  // Other blocks join their parts with line breaks. A match within a line is chance, such as a cited title.
  return `\n${block.text}\n`.includes(`\n${text}\n`);
}

/** Whether `value` went into one of `blocks`. */
function isHeld(value: unknown, blocks: Block[]): boolean {
  const text = asText(value);
  return blocks.some((block) => holds(block, text));
}

function isPartlyHeld(value: unknown, blocks: Block[]): boolean {
  if (isEmpty(value)) return false;
  if (isHeld(value, blocks)) return true;
  return (
    typeof value === "object" &&
    childrenOf({ name: "", path: "", value }).some((child) => isPartlyHeld(child.value, blocks))
  );
}

/** A value in the provider's JSON. The items of a list go by the list's name. */
interface Located extends ExtraField {
  path: string;
}

function childrenOf({ name, path, value }: Located): Located[] {
  if (Array.isArray(value)) return value.map((item, index) => ({ name, path: `${path}[${index}]`, value: item }));
  if (!isObject(value)) return [];
  return Object.entries(value)
    .filter(([key]) => !TAGS.includes(key))
    .map(([key, child]) => ({ name: key, path: `${path}.${key}`, value: child }));
}

/** What `blocks` leave out of a field. One of which they hold nothing stays in one piece. */
function leftOut(field: Located, blocks: Block[]): ExtraField[] {
  if (isEmpty(field.value) || isHeld(field.value, blocks)) return [];
  if (!isPartlyHeld(field.value, blocks)) return [{ name: field.name, value: field.value }];
  return childrenOf(field).flatMap((child) => leftOut(child, blocks));
}

/** Pairs the JSON at `path` with the blocks that were read from it. */
export function passageOf(value: unknown, path: string, blocks: Block[]): Passage {
  const passage: Passage = { extraFields: [], blocks: blocks.map((block) => ({ ...block, extraFields: [] })) };

  function visit(field: Located, candidates: Passage["blocks"]): void {
    const inside = candidates.filter((block) => isWithin(block.path, field.path));
    const owner = inside.find((block) => block.path === field.path);
    // The whole passage, or an item of one of its lists, has no name of its own to be listed under.
    const isUnnamed = isContainer(field.value) && (field.path === path || field.path.endsWith("]"));
    if (owner) {
      if (!isHeld(field.value, inside))
        owner.extraFields = childrenOf(field).flatMap((child) => leftOut(child, inside));
    } else if (inside.length > 0 || isUnnamed) {
      for (const child of childrenOf(field)) visit(child, inside);
    } else {
      // Beside the blocks, only a tool's name and its call's id are held by them.
      const isCallLabel = blocks.some(({ name, callId }) => field.value === name || field.value === callId);
      if (!isEmpty(field.value) && !isCallLabel) passage.extraFields.push({ name: field.name, value: field.value });
    }
  }

  visit({ name: "value", path, value: withoutMedia(value) }, passage.blocks);
  return passage;
}

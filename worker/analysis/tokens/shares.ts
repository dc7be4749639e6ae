// Divides a request's estimated tokens among roles, labels and tools.
import { clip } from "../../text.ts";
import type { ContextBlock } from "../context/context.ts";
import type { Share } from "../summary/step-summary.ts";
import type { Tags } from "../context/tags.ts";
import { labelOf } from "./estimate.ts";

const NAME_LENGTH = 100;
/** A step's summary stays small whatever its request holds. */
const MAX_SHARES = 512;

export const shortName = (name: string | null | undefined): string | undefined =>
  name ? clip(name, NAME_LENGTH) : undefined;

/** The provider runs its own tools without a call that we see, and does not show a deferred one to the model. */
const isOffered = (schema: ContextBlock): boolean => !schema.isBuiltIn && !schema.isDeferred;

export function sharesOf(blocks: ContextBlock[], tags: Tags): Share[] {
  const shares = new Map<string, Share>();
  for (const block of blocks) {
    const isNamed = block.kind === "tool_schema" ? isOffered(block) : block.kind.startsWith("tool_");
    const name = (isNamed && shortName(block.name)) || null;
    const add = (label: string, tokens: number): void => {
      const tool = shares.size < MAX_SHARES || shares.has(`${block.role} ${label} ${name}`) ? name : null;
      const key = `${block.role} ${label} ${tool}`;
      if (!shares.has(key)) shares.set(key, [block.role, label, tool, 0]);
      shares.get(key)![3] += tokens;
    };
    // A tag takes the part of a block that its text fills.
    let left = block.tokens ?? 0;
    for (const tag of block.kind === "tool_schema" ? [] : tags.in(block)) {
      const { label, text } = tags.texts[tag]!;
      const tokens = Math.min(left, Math.ceil(((block.tokens ?? 0) * text.length) / block.text.length));
      add(label, tokens);
      left -= tokens;
    }
    if (left > 0 || !block.tokens) add(labelOf(block), left);
  }
  return [...shares.values()];
}

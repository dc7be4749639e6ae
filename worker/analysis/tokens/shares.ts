// Divides a request's estimated tokens among roles, labels and tools.
import { clip } from "../../text.ts";
import type { ContextBlock } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import type { Share } from "../summary/step-summary.ts";
import { labelOf } from "./estimate.ts";

const NAME_LENGTH = 100;
/** A step's summary stays small whatever its request holds. */
const MAX_SHARES = 512;

export const shortName = (name: string | null | undefined): string | undefined =>
  name ? clip(name, NAME_LENGTH) : undefined;

/** The tool that a block's tokens are counted under. */
function toolOf(block: ContextBlock): string | null {
  // The provider runs its own tools without a call that we see, and does not show a deferred one to the model. If their
  // schemas were counted under their names, they would be reported as offered and never used.
  if (block.isBuiltIn || block.isDeferred) return null;
  return block.kind.startsWith("tool_") ? (shortName(block.name) ?? null) : null;
}

/** A tag takes the part of a block that its text fills, and the block's own label takes the rest. */
function splitByLabel(block: ContextBlock, tags: Tags): Pick<Share, "label" | "tokens">[] {
  const total = block.tokens ?? 0;
  const parts: Pick<Share, "label" | "tokens">[] = [];
  let rest = total;
  for (const tag of block.kind === "tool_schema" ? [] : tags.in(block)) {
    const { label, text } = tags.texts[tag]!;
    const tokens = Math.min(rest, Math.ceil((total * text.length) / block.text.length));
    parts.push({ label, tokens });
    rest -= tokens;
  }
  if (rest > 0 || total === 0) parts.push({ label: labelOf(block), tokens: rest });
  return parts;
}

export function sharesOf(blocks: ContextBlock[], tags: Tags): Share[] {
  const shares = new Map<string, Share>();
  for (const block of blocks) {
    const { role } = block;
    const name = toolOf(block);
    for (const { label, tokens } of splitByLabel(block, tags)) {
      // Once there are too many shares, further tools are counted together, under no name.
      const hasRoom = shares.size < MAX_SHARES || shares.has(`${role} ${label} ${name}`);
      const tool = hasRoom ? name : null;
      const key = `${role} ${label} ${tool}`;
      const share = shares.get(key) ?? { role, label, tool, tokens: 0 };
      share.tokens += tokens;
      shares.set(key, share);
    }
  }
  return [...shares.values()];
}

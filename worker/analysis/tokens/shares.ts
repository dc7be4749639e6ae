// Divides a request's estimated tokens among roles, labels and tools.
import type { ContextBlock } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import type { Share } from "../summary/step-summary.ts";
import { shortName } from "../text/short-name.ts";
import { labelOf } from "./estimate.ts";

/** A step's summary stays small whatever its request holds. */
const MAX_SHARES = 512;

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
    const { label, text } = tags.text(tag);
    const tokens = Math.min(rest, Math.ceil((total * text.length) / block.text.length));
    parts.push({ label, tokens });
    rest -= tokens;
  }
  if (rest > 0 || total === 0) parts.push({ label: labelOf(block), tokens: rest });
  return parts;
}

const keyOf = ({ role, label, tool }: Omit<Share, "tokens">): string => `${role} ${label} ${tool}`;

/** `inherited` are shares to start from, for history that the provider holds. */
export function sharesOf(blocks: ContextBlock[], tags: Tags, inherited: Share[] = []): Share[] {
  const shares = new Map(inherited.map((share) => [keyOf(share), { ...share }]));
  for (const block of blocks) {
    const { role } = block;
    const name = toolOf(block);
    for (const { label, tokens } of splitByLabel(block, tags)) {
      // Once there are too many shares, further tools are counted together, under no name.
      const hasRoom = shares.size < MAX_SHARES || shares.has(keyOf({ role, label, tool: name }));
      const tool = hasRoom ? name : null;
      const key = keyOf({ role, label, tool });
      const share = shares.get(key) ?? { role, label, tool, tokens: 0 };
      share.tokens += tokens;
      shares.set(key, share);
    }
  }
  return [...shares.values()];
}

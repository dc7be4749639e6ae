// Every difference between a request and the one before that a provider's cache would see.
import { clip } from "../../text.ts";
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import { endsInNote, type Pair } from "../diff/align.ts";
import { contrast, SNIPPET_LENGTH } from "../findings/evidence.ts";
import type { Parent } from "../lineage/parent.ts";
import { editsOf } from "./edits.ts";
import { cachesReasoning } from "./rules.ts";
import type { ChangeKind, PrefixChange } from "./types.ts";

function kindOf(block: ContextBlock): ChangeKind {
  if (block.kind === "tool_schema") return "tools_changed";
  return isConversation(block) ? "history_changed" : "system_changed";
}

/** Most providers leave earlier reasoning out of the prefix themselves. */
const isInPrefix = (index: number, context: Context): boolean =>
  context.blocks[index]!.kind !== "reasoning" || cachesReasoning(context);

const snippet = (text: string): string => clip(text, SNIPPET_LENGTH);

/**
 * The blocks that both requests have, whole or edited, and that the earlier one could have cached. They are in the
 * order of the later request.
 */
export function sharedPairs({ context, alignment }: Parent, isCached: (index: number) => boolean): Pair[] {
  const { kept, moved, changed } = alignment;
  // A note that ends each call is new each time by design.
  const note = endsInNote(context.blocks) ? context.blocks.length - 1 : undefined;
  const altered = [...moved, ...changed].filter(([before]) => before !== note);
  return [...kept, ...altered]
    .filter(([before]) => isCached(before) && isInPrefix(before, context))
    .sort(([, a], [, b]) => a - b);
}

function modelChange(earlier: Context, later: Context): PrefixChange[] {
  if (earlier.model === later.model) return [];
  const before = snippet(earlier.model ?? "");
  const after = snippet(later.model ?? "");
  return [{ kind: "model_changed", how: "edited", at: 0, path: "model", offset: 0, before, after }];
}

const toolNames = ({ blocks }: Context): (string | undefined)[] =>
  blocks.filter((block) => block.kind === "tool_schema").map((block) => block.name);

/** The first place at which the tools that both requests offer are in another order. */
function toolOrderChange(earlier: Context, later: Context): PrefixChange[] {
  const earlierNames = toolNames(earlier);
  const laterNames = toolNames(later);
  const inBoth = new Set(earlierNames).intersection(new Set(laterNames));
  const was = earlierNames.filter((name) => inBoth.has(name));
  const now = laterNames.filter((name) => inBoth.has(name));
  const first = now.findIndex((name, order) => order < was.length && name !== was[order]);
  if (first < 0) return [];
  const at = later.blocks.findIndex(({ kind, name }) => kind === "tool_schema" && name === now[first]);
  const before = snippet(was.slice(first).join(", "));
  const after = snippet(now.slice(first).join(", "));
  return [{ kind: "tool_order", how: "moved", at, path: later.blocks[at]!.path, offset: 0, before, after }];
}

/** The first of each run of neighbouring blocks that are the same kind of change. */
function runStarts(indexes: number[], context: Context): number[] {
  const { blocks } = context;
  const counted = indexes.filter((index) => isInPrefix(index, context));
  return counted.filter((index, order) => {
    const followsAnother = counted[order - 1] === index - 1;
    return !followsAnother || kindOf(blocks[index - 1]!) !== kindOf(blocks[index]!);
  });
}

function wholeBlockChange(how: "removed" | "added" | "moved", block: ContextBlock, at: number): PrefixChange {
  const side = how === "removed" ? "before" : "after";
  return { kind: kindOf(block), how, at, path: block.path, offset: 0, [side]: snippet(block.text) };
}

/** The blocks that were removed, added or moved. */
function wholeBlockChanges({ context: earlier, alignment }: Parent, later: Context, pairs: Pair[]): PrefixChange[] {
  /** The gap that a block leaves is at the next shared block, wherever the later request has that. */
  const gapLeftBy = (index: number): number => pairs.find(([before]) => before > index)?.[1] ?? Infinity;
  const changes = [
    ...runStarts(alignment.removed, earlier).map((index) =>
      wholeBlockChange("removed", earlier.blocks[index]!, gapLeftBy(index)),
    ),
    ...runStarts(alignment.added, later).map((index) => wholeBlockChange("added", later.blocks[index]!, index)),
  ];
  // Only the first move is reported. Tools that move are a change of order.
  const shared = new Set(pairs.map(([, after]) => after));
  const move = alignment.moved.find(([from, to]) => earlier.blocks[from]!.kind !== "tool_schema" && shared.has(to));
  if (move) {
    const [from, to] = move;
    changes.push(wholeBlockChange("moved", later.blocks[to]!, Math.min(to, gapLeftBy(from))));
  }
  // A change past the last shared block invalidates nothing.
  const lastShared = pairs.at(-1)?.[1] ?? -1;
  return changes.filter(({ at }) => at <= lastShared);
}

function textChanges(earlier: Context, later: Context, pairs: Pair[]): PrefixChange[] {
  const lastShared = pairs.at(-1)?.[1];
  return pairs.flatMap(([before, after]) => {
    const was = earlier.blocks[before]!;
    const now = later.blocks[after]!;
    // Text that is appended to the last shared block leaves the prefix as it was.
    const hasOnlyGrown = after === lastShared && now.text.startsWith(was.text);
    // Of an item that is sent by its id, only the start of the text is at hand.
    const isSameItem = (was.refersTo ?? now.refersTo) !== undefined && was.key === now.key;
    if (was.text === now.text || hasOnlyGrown || isSameItem) return [];
    return editsOf(was, now).map((edit): PrefixChange => ({ kind: kindOf(was), how: "edited", at: after, ...edit }));
  });
}

/** A changed setting invalidates the conversation, and leaves the tools and the instructions cached. */
function settingChanges(earlier: Context, later: Context): PrefixChange[] {
  const at = later.blocks.findIndex(isConversation);
  if (at < 0) return [];
  return Object.entries(later.cache.settings).flatMap(([path, now]): PrefixChange[] => {
    const was = earlier.cache.settings[path] ?? "";
    return was === now ? [] : [{ kind: "setting_changed", how: "edited", at, path, ...contrast(was, now) }];
  });
}

/** In the order in which the provider meets them. `pairs` are from `sharedPairs`. */
export function prefixChanges(parent: Parent, context: Context, pairs: Pair[]): PrefixChange[] {
  return [
    ...modelChange(parent.context, context),
    ...toolOrderChange(parent.context, context),
    ...wholeBlockChanges(parent, context, pairs),
    ...textChanges(parent.context, context, pairs),
    ...settingChanges(parent.context, context),
  ].sort((a, b) => a.at - b.at);
}

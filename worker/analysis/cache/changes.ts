// Every difference between a request and the one before that a provider's cache would see.
import { diffLines } from "diff";
import { clip } from "../../text.ts";
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import { endsInNote } from "../diff/align.ts";
import { contrast, SNIPPET_LENGTH } from "../findings/evidence.ts";
import type { Parent } from "../lineage/parent.ts";
import { commonPrefix, commonSuffix } from "../text/similarity.ts";
import type { ChangeKind, PrefixChange } from "./types.ts";

const DIFFED_LENGTH = 200_000;
const EDITS_IN_BLOCK = 4;
const VOLATILE_LENGTH = 120;

/** Where each run of differing lines starts in the two texts, and how long it is in each. */
type Hunk = [before: number, after: number, beforeLength: number, afterLength: number];

function hunksOf(before: string, after: string): Hunk[] {
  const head = commonPrefix(before, after);
  const tail = Math.min(commonSuffix(before, after), before.length - head, after.length - head);
  const [was, now] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
  const parts = was.length + now.length <= DIFFED_LENGTH && diffLines(was, now, { maxEditLength: 40 });
  if (!parts) return [[head, head, was.length, now.length]];
  const hunks: Hunk[] = [];
  let [a, b, isOpen] = [head, head, false];
  for (const { value, added, removed } of parts) {
    if ((added || removed) && !isOpen) hunks.push([a, b, 0, 0]);
    isOpen = added || removed;
    if (isOpen) hunks.at(-1)![added ? 3 : 2] += value.length;
    if (!added) a += value.length;
    if (!removed) b += value.length;
  }
  return hunks;
}

function editsOf(was: ContextBlock, now: ContextBlock): Omit<PrefixChange, "kind" | "how" | "at">[] {
  const hunks = hunksOf(was.text, now.text);
  const edits = hunks.map(([a, b, aLength, bLength]) => {
    const [old, fresh] = [was.text.slice(a, a + aLength), now.text.slice(b, b + bLength)];
    const head = commonPrefix(old, fresh);
    const differing = Math.max(0, fresh.length - head - commonSuffix(old, fresh));
    // One long line can hold several edits, and then its sentences tell what is left of it.
    const sentences = new Set(differing > VOLATILE_LENGTH ? old.split(". ") : []);
    const same = fresh.split(". ").reduce((sum, each) => sum + (sentences.has(each) ? each.length + 2 : 0), 0);
    return { a, b, head, novel: Math.max(0, differing - same), isNumber: /\d/.test(old + fresh) };
  });
  return edits.slice(0, EDITS_IN_BLOCK).map(({ a, b, head, novel, isNumber }, order) => ({
    path: now.path,
    ...contrast(was.text, now.text, a, b),
    reusable: Math.max(0, now.text.length - b - head - edits.slice(order).reduce((sum, edit) => sum + edit.novel, 0)),
    volatile: isNumber && novel <= VOLATILE_LENGTH,
  }));
}

const kindOf = (block: ContextBlock): ChangeKind =>
  block.kind === "tool_schema" ? "tools_changed" : isConversation(block) ? "history_changed" : "system_changed";

const snippet = (block: ContextBlock): string => clip(block.text, SNIPPET_LENGTH);

/** The pairs of blocks that both requests have, whole or edited, and that the earlier one could have cached. */
export function sharedPairs({ context, alignment }: Parent, isCached: (at: number) => boolean): [number, number][] {
  const { kept, moved, changed } = alignment;
  // A note that ends each call is new each time by design, and providers leave earlier reasoning out themselves.
  const note = endsInNote(context.blocks) ? context.blocks.length - 1 : -1;
  return [...kept, ...[...moved, ...changed].filter(([a]) => a !== note)]
    .filter(([a]) => isCached(a) && context.blocks[a]!.kind !== "reasoning")
    .sort((x, y) => x[1] - y[1]);
}

function toolOrder(before: ContextBlock[], after: ContextBlock[]): PrefixChange[] {
  const names = (blocks: ContextBlock[]): (string | undefined)[] =>
    blocks.filter((block) => block.kind === "tool_schema").map((block) => block.name);
  const [all, allAfter] = [names(before), names(after)];
  const [known, knownAfter] = [new Set(all), new Set(allAfter)];
  const [was, now] = [all.filter((name) => knownAfter.has(name)), allAfter.filter((name) => known.has(name))];
  const first = now.findIndex((name, at) => at < was.length && name !== was[at]);
  if (first < 0) return [];
  const at = allAfter.indexOf(now[first]);
  const list = (order: typeof was): string => clip(order.slice(first).join(", "), SNIPPET_LENGTH);
  return [
    { kind: "tool_order", how: "moved", at, path: after[at]!.path, offset: 0, before: list(was), after: list(now) },
  ];
}

/** The first of each run of neighbours that are of one kind. */
const runStarts = (indexes: number[], blocks: ContextBlock[]): number[] =>
  indexes
    .filter((at) => blocks[at]!.kind !== "reasoning")
    .filter((at, order, list) => list[order - 1] !== at - 1 || kindOf(blocks[at - 1]!) !== kindOf(blocks[at]!));

/** In the order in which the provider meets them. `pairs` are from `sharedPairs`. */
export function prefixChanges(parent: Parent, context: Context, pairs: [number, number][]): PrefixChange[] {
  const [before, after] = [parent.context.blocks, context.blocks];
  const last = pairs.at(-1)?.[1] ?? -1;
  const changes: PrefixChange[] = [];
  if (parent.context.model !== context.model) {
    const [was, now] = [parent.context.model, context.model].map((model) => clip(model ?? "", SNIPPET_LENGTH));
    changes.push({ kind: "model_changed", how: "edited", at: 0, path: "model", offset: 0, before: was, after: now });
  }
  changes.push(...toolOrder(before, after));

  const add = (how: PrefixChange["how"], block: ContextBlock, at: number, side: "before" | "after"): void => {
    if (at <= last) changes.push({ kind: kindOf(block), how, at, path: block.path, offset: 0, [side]: snippet(block) });
  };
  const { removed, added, moved } = parent.alignment;
  for (const a of runStarts(removed, before))
    add("removed", before[a]!, pairs.find(([x]) => x > a)?.[1] ?? Infinity, "before");
  for (const b of runStarts(added, after)) add("added", after[b]!, b, "after");
  const [move] = moved.filter(([a, b]) => before[a]!.kind !== "tool_schema" && pairs.some(([, y]) => y === b));
  if (move)
    add("moved", after[move[1]]!, Math.min(move[1], pairs.find(([x]) => x > move[0])?.[1] ?? Infinity), "after");
  for (const [a, b] of pairs) {
    const [was, now] = [before[a]!, after[b]!];
    const hasGrown = b === last && now.text.startsWith(was.text);
    if (was.text === now.text || hasGrown) continue;
    changes.push(
      ...editsOf(was, now).map((edit): PrefixChange => ({ kind: kindOf(was), how: "edited", at: b, ...edit })),
    );
  }

  const at = after.findIndex(isConversation);
  for (const [path, now] of Object.entries(context.cache.settings)) {
    const was = parent.context.cache.settings[path] ?? "";
    if (was !== now && at >= 0)
      changes.push({ kind: "setting_changed", how: "edited", at, path, ...contrast(was, now) });
  }
  return changes.sort((x, y) => x.at - y.at);
}

// The difference between two requests in the provider's own units: messages, tools and parameters.
import { asText, canonicalJson, omit } from "../../formats/json.ts";
import { withoutMedia } from "../../formats/media.ts";
import type { ParsedRequest } from "../../formats/types.ts";
import { align, type Alignment, type Pair } from "./align.ts";
import type { ContextBlock } from "../context/context.ts";
import { substanceOf } from "./substance.ts";

export interface Side {
  request: ParsedRequest;
  messages: unknown[];
  blocks: ContextBlock[];
}

export const CHANGES = ["added", "removed", "changed", "moved"] as const;
export type Change = (typeof CHANGES)[number];

/** The texts to compare. They are worked out only for the items that are shown. */
export type Texts = () => [before: string, after: string];

export interface RequestDiff {
  added: number[];
  removed: number[];
  changed: { pair: Pair; texts: Texts }[];
  moved: Pair[];
  unchanged: number;
  tools: { change: Change; before?: ContextBlock; after?: ContextBlock; texts?: Texts }[];
  /** A system prompt that is not a message is among these. */
  params: { change: Change; name: string; texts?: Texts }[];
}

export const textOf = (blocks: ContextBlock[] = []): string =>
  blocks.map((block) => (block.kind === "tool_call" ? `${block.name}(${block.text})` : block.text)).join("\n");

/** A message goes with the one that most of its bytes came from. */
function messagePairs(a: Side, b: Side, { kept, moved, changed }: Alignment): Pair[] {
  const weights = new Map<string, [pair: Pair, bytes: number]>();
  for (const [x, y] of [...kept, ...moved, ...changed]) {
    const [from, to] = [a.blocks[x]!.message, b.blocks[y]!.message];
    if (from === undefined || to === undefined) continue;
    const bytes = (weights.get(`${from} ${to}`)?.[1] ?? 0) + b.blocks[y]!.bytes + 1;
    weights.set(`${from} ${to}`, [[from, to], bytes]);
  }
  const [takenA, takenB] = [new Set<number>(), new Set<number>()];
  return [...weights.values()]
    .sort((x, y) => y[1] - x[1])
    .map(([pair]) => pair)
    .filter(([from, to]) => !takenA.has(from) && !takenB.has(to) && takenA.add(from) && takenB.add(to));
}

function diffMessages(a: Side, b: Side, alignment: Alignment): Omit<RequestDiff, "tools" | "params"> {
  const [blocksA, blocksB] = [
    Map.groupBy(a.blocks, (block) => block.message),
    Map.groupBy(b.blocks, (block) => block.message),
  ];
  const pairs = messagePairs(a, b, alignment);
  // An empty message has no blocks to go by.
  const empty = Map.groupBy(
    [...a.messages.keys()].filter((at) => !blocksA.has(at)),
    (at) => canonicalJson(a.messages[at]),
  );
  for (const [to, message] of b.messages.entries()) {
    const from = blocksB.has(to) ? undefined : empty.get(canonicalJson(message))?.shift();
    if (from !== undefined) pairs.push([from, to]);
  }
  pairs.sort((x, y) => x[1] - y[1]);

  const substance = (side: Side, at: number): string => substanceOf(side.messages[at]);
  /** Of the text, or if that is the same, of the fields around it. */
  const textsOf = ([from, to]: Pair): [string, string] => {
    const [was, now] = [textOf(blocksA.get(from)), textOf(blocksB.get(to))];
    return was === now ? [substance(a, from), substance(b, to)] : [was, now];
  };
  const stayed = new Set([...alignment.kept, ...alignment.changed].map(([, y]) => b.blocks[y]!.message));
  const {
    changed = [],
    moved = [],
    unchanged = [],
  } = Object.groupBy(pairs, ([from, to]) => {
    const isVerbatim = JSON.stringify(a.messages[from]) === JSON.stringify(b.messages[to]);
    if (!isVerbatim && substance(a, from) !== substance(b, to)) return "changed";
    return stayed.has(to) || !blocksB.has(to) ? "unchanged" : "moved";
  });
  const [pairedA, pairedB] = [new Set(pairs.map(([from]) => from)), new Set(pairs.map(([, to]) => to))];
  return {
    added: [...b.messages.keys()].filter((at) => !pairedB.has(at)),
    removed: [...a.messages.keys()].filter((at) => !pairedA.has(at)),
    changed: changed.map((pair) => ({
      pair,
      texts: () => textsOf(pair),
    })),
    moved,
    unchanged: unchanged.length,
  };
}

function diffTools(a: Side, b: Side, alignment: Alignment): RequestDiff["tools"] {
  const paired = (change: Change, pairs: Pair[]): RequestDiff["tools"] =>
    pairs.map(([x, y]) => {
      const [before, after] = [a.blocks[x]!, b.blocks[y]!];
      return {
        change,
        before,
        after,
        texts: change === "changed" ? () => [before.text, after.text] : undefined,
      };
    });
  const all: RequestDiff["tools"] = [
    ...alignment.removed.map((at) => ({ change: "removed" as const, before: a.blocks[at] })),
    ...alignment.added.map((at) => ({ change: "added" as const, after: b.blocks[at] })),
    ...paired("changed", alignment.changed),
    ...paired("moved", alignment.moved),
  ];
  return all.filter(({ before, after }) => (before ?? after)?.kind === "tool_schema");
}

function paramsOf({ request, blocks }: Side): Map<string, { key: string; text: string }> {
  const { body, messagesKey, blockKeys, otherParams } = request;
  const params = new Map<string, { key: string; text: string }>();
  for (const [name, value] of Object.entries({ ...omit(body, messagesKey, ...blockKeys), ...otherParams })) {
    params.set(name, { key: canonicalJson(value), text: asText(withoutMedia(value)) });
  }
  const outside = blocks.filter((block) => block.message === undefined && block.kind !== "tool_schema");
  for (const [name, own] of Map.groupBy(outside, (block) => /^\w+/.exec(block.path)?.[0] ?? "")) {
    params.set(name, { key: textOf(own), text: textOf(own) });
  }
  return params;
}

export function diffParams(a: Side, b: Side): RequestDiff["params"] {
  const [before, after] = [paramsOf(a), paramsOf(b)];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((name): RequestDiff["params"] => {
    const [was, now] = [before.get(name), after.get(name)];
    if (!was || !now) return [{ change: was ? "removed" : "added", name }];
    return was.key === now.key ? [] : [{ change: "changed", name, texts: () => [was.text, now.text] }];
  });
}

/** `replyKeys` are the keys of the reply to `a`, where `b` may continue it. */
export function diffRequests(a: Side, b: Side, replyKeys: string[]): RequestDiff {
  const alignment = align(a.blocks, b.blocks, replyKeys);
  return { ...diffMessages(a, b, alignment), tools: diffTools(a, b, alignment), params: diffParams(a, b) };
}

// How the same step of two runs differs, by what each part of the context is.
import { fieldNames } from "../../formats/registry.ts";
import type { Role } from "../../formats/types.ts";
import { clip } from "../../text.ts";
import type { ContextBlock } from "../context/context.ts";
import { SNIPPET_LENGTH } from "../findings/evidence.ts";
import { align } from "./align.ts";
import { inlineDiff } from "./inline-diff.ts";
import { type Change, diffParams, type Side } from "./request-diff.ts";

export const PARTS = [
  "system_prompt",
  "tool_schema",
  "user_message",
  "assistant_message",
  "tool_call",
  "tool_result",
  "parameter",
] as const;

export interface Difference {
  part: (typeof PARTS)[number];
  change: Change;
  /** In the later run's request, or for what is removed in the baseline's. */
  path?: string;
  /** A tool's or a parameter's. */
  name?: string;
  diff: string;
}

/** These name a request or its user, and do not reach the model. */
const LABELS = fieldNames("labels");

const CLOCK_OR_ID =
  /\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+)?Z?)?|\b\d\d?:\d\d(:\d\d)?\b|\b[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\b|\b1[78]\d{8}(\d{3})?\b/gi;

const ID_NAMES = [...fieldNames("providerToolIds")].map((name) => name.replace("*", String.raw`\w+`));
/** An id in the JSON of a tool that the provider runs. */
const PROVIDER_TOOL_ID = new RegExp(`"(${ID_NAMES.join("|")})":"[^"]*"`, "g");

const PART_OF_ROLE: Record<Role, Difference["part"]> = {
  system: "system_prompt",
  user: "user_message",
  assistant: "assistant_message",
  tool: "tool_result",
  other: "user_message",
};

const partOf = ({ kind, role }: ContextBlock): Difference["part"] =>
  kind === "tool_schema" || kind === "tool_call" || kind === "tool_result" ? kind : PART_OF_ROLE[role];

function withoutTimesAndIds({ text, kind }: ContextBlock): string {
  const content = kind === "other" ? text.replaceAll(PROVIDER_TOOL_ID, "") : text;
  return content.replaceAll(CLOCK_OR_ID, "[time or id]");
}

/** No two runs reason in the same words, so all reasoning is given one key, and is never reported. */
const withReasoningAlike = (blocks: ContextBlock[]): ContextBlock[] =>
  blocks.map((block) => (block.kind === "reasoning" ? { ...block, key: "reasoning" } : block));

const blockDifference = (change: Change, block: ContextBlock, diff: string): Difference[] =>
  block.kind === "reasoning" ? [] : [{ part: partOf(block), change, path: block.path, name: block.name, diff }];

function editDifference(before: ContextBlock, after: ContextBlock): Difference[] {
  const was = withoutTimesAndIds(before);
  const now = withoutTimesAndIds(after);
  return was === now ? [] : blockDifference("changed", after, inlineDiff(was, now));
}

function parameterDifferences(baseline: Side, later: Side): Difference[] {
  // A system prompt outside the messages is among the parameters too, and has been compared as blocks.
  const comparedAsBlocks = new Set([...baseline.request.blockKeys, ...later.request.blockKeys]);
  return diffParams(baseline, later)
    .filter(({ name }) => !LABELS.has(name) && !comparedAsBlocks.has(name))
    .map(({ change, name, texts }) => ({ part: "parameter", change, name, diff: texts ? inlineDiff(...texts()) : "" }));
}

/** `isNoise` is true if the two differ only in times and ids, which no two runs share. */
export function differencesOf(baseline: Side, later: Side): { differences: Difference[]; isNoise: boolean } {
  const before = withReasoningAlike(baseline.blocks);
  const after = withReasoningAlike(later.blocks);
  const { changed, added, removed, moved } = align(before, after);
  const snippet = ({ text }: ContextBlock): string => clip(text, SNIPPET_LENGTH);
  const differences = [
    ...changed.flatMap(([from, to]) => editDifference(before[from]!, after[to]!)),
    ...removed
      .map((index) => before[index]!)
      .flatMap((block) => blockDifference("removed", block, `[-${snippet(block)}-]`)),
    ...added.map((index) => after[index]!).flatMap((block) => blockDifference("added", block, `{+${snippet(block)}+}`)),
    ...moved.map(([, index]) => after[index]!).flatMap((block) => blockDifference("moved", block, snippet(block))),
    ...parameterDifferences(baseline, later),
  ];
  return { differences, isNoise: differences.length === 0 && changed.length > 0 };
}

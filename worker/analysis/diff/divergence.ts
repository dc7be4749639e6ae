// How the same step of two runs differs, by what each part of the context is.
import { fieldNames } from "../../formats/registry.ts";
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

/** In the blocks of tools that the provider runs. */
const ID_NAMES = [...fieldNames("providerToolIds")].map((name) => name.replace("*", "\\w+"));
const CALL_ID = new RegExp(`"(${ID_NAMES.join("|")})":"[^"]*"`, "g");

function partOf({ kind, role }: ContextBlock): Difference["part"] {
  if (kind === "tool_schema" || kind === "tool_call" || kind === "tool_result") return kind;
  return role === "system"
    ? "system_prompt"
    : role === "assistant"
      ? "assistant_message"
      : role === "tool"
        ? "tool_result"
        : "user_message";
}

/** `isNoise` if they differ only in times and ids, which no two runs share. */
export function differencesOf(a: Side, b: Side): { differences: Difference[]; isNoise: boolean } {
  const [before, after] = [a, b].map(({ blocks }) =>
    blocks.map((block) => (block.kind === "reasoning" ? { ...block, key: "reasoning" } : block)),
  ) as [ContextBlock[], ContextBlock[]];
  const { changed, added, removed, moved } = align(before, after);
  const of = (change: Change, block: ContextBlock, diff: string): Difference[] =>
    block.kind === "reasoning" ? [] : [{ part: partOf(block), change, path: block.path, name: block.name, diff }];
  const steady = ({ text, kind }: ContextBlock): string =>
    (kind === "other" ? text.replaceAll(CALL_ID, "") : text).replaceAll(CLOCK_OR_ID, "[time or id]");
  const edits = changed.filter(([x, y]) => steady(before[x]!) !== steady(after[y]!));
  const outside = new Set([a, b].flatMap(({ request }) => request.blockKeys));
  const differences = [
    ...edits.flatMap(([x, y]) => of("changed", after[y]!, inlineDiff(steady(before[x]!), steady(after[y]!)))),
    ...removed.flatMap((x) => of("removed", before[x]!, `[-${clip(before[x]!.text, SNIPPET_LENGTH)}-]`)),
    ...added.flatMap((y) => of("added", after[y]!, `{+${clip(after[y]!.text, SNIPPET_LENGTH)}+}`)),
    ...moved.flatMap(([, y]) => of("moved", after[y]!, clip(after[y]!.text, SNIPPET_LENGTH))),
    ...diffParams(a, b)
      .filter(({ name }) => !LABELS.has(name) && !outside.has(name))
      .map(({ change, name, texts }): Difference => ({
        part: "parameter",
        change,
        name,
        diff: texts ? inlineDiff(...texts()) : "",
      })),
  ];
  return { differences, isNoise: differences.length === 0 && changed.length > 0 };
}

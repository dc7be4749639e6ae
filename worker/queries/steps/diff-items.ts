// The two sides of diff_step_contexts, and the lists of what differs between them.
import * as z from "zod";
import { type ContextBlock, sumBytes } from "../../analysis/context/context.ts";
import { inlineDiff } from "../../analysis/diff/inline-diff.ts";
import { CHANGES, type RequestDiff, type Side, type Texts } from "../../analysis/diff/request-diff.ts";
import { ServiceError } from "../../errors.ts";
import { ROLES, type Usage } from "../../formats/types.ts";
import { UNKNOWN_USAGE } from "../../formats/usage.ts";
import { phrase, tool, withNextStep } from "../../phrase.ts";
import { PARTLY_CAPTURED, StepReader } from "../../reading/step-reader.ts";
import type { NumberedStep } from "../../store/steps.ts";
import type { TraceRow } from "../../store/traces.ts";
import { clip } from "../../text.ts";
import { Pager } from "../paging/pager.ts";
import { combineRenderings, mapRenderings, type Renderings, type ValueRenderings } from "../paging/renderings.ts";
import { valueRenderings } from "../paging/stubs.ts";
import { capturedText, count, serviceText } from "../support/results.ts";
import { messagePath, paramOf, sideOf } from "./request-parts.ts";

const PREVIEW_LENGTH = 160;

const outlineSchema = z.object({ role: z.enum(ROLES), bytes: count, preview: capturedText });
type MessageOutline = z.output<typeof outlineSchema>;

function outlineOf(blocks: ContextBlock[]): MessageOutline {
  const shown = blocks.find(({ kind }) => kind !== "reasoning") ?? blocks[0];
  const text = shown?.kind === "tool_call" ? `${shown.name} ${shown.text}` : shown?.text;
  return { role: shown?.role ?? "other", bytes: sumBytes(blocks), preview: clip(text ?? "", PREVIEW_LENGTH) };
}

export interface ReadSide extends Side {
  usage: Usage;
  replyKeys: string[];
  message(index: number): ValueRenderings;
  param(name: string): ValueRenderings;
  /** A message's role, size and first words. */
  outline(index: number): MessageOutline;
}

export async function readSide(reader: StepReader, trace: TraceRow, step: NumberedStep): Promise<ReadSide> {
  const { partial } = await reader.content.requestHeader(step);
  const request = partial ? { reason: PARTLY_CAPTURED } : await reader.request(step);
  if ("reason" in request) {
    throw new ServiceError(
      "invalid_argument",
      withNextStep(
        `Step ${step.index} cannot be compared, because ${request.reason}.`,
        phrase`Use ${tool("get_step_context", "raw")} to read it.`,
      ),
    );
  }
  const { reply } = await reader.response(step);
  const { blocks } = reader.contexts.read(request);
  const side = sideOf(request, blocks);
  const blocksByMessage = Map.groupBy(blocks, (block) => block.message);
  const renderings = (value: unknown, path: string): ValueRenderings =>
    valueRenderings(value, { trace_id: trace.trace_id, step_id: step.step_id, path }, request.blocks);
  return {
    ...side,
    usage: reply?.usage ?? UNKNOWN_USAGE,
    replyKeys: reader.contexts.measure(reply?.blocks ?? [], request.model).map((block) => block.key),
    message: (index) => renderings(side.messages[index], messagePath(request, index)),
    param: (name) => renderings(paramOf(request, name), name),
    outline: (index) => outlineOf(blocksByMessage.get(index) ?? []),
  };
}

const change = z.enum(CHANGES);
const messageSchema = z.object({ index: count, message: z.unknown().optional(), ...outlineSchema.partial().shape });
const editFields = { before: z.unknown().optional(), after: z.unknown().optional(), diff: capturedText.optional() };

export const diffListsSchema = z.object({
  changed_params: z.array(z.object({ name: capturedText, change, ...editFields })),
  changed_tools: z.array(
    z.object({
      name: capturedText.optional(),
      change,
      path_a: serviceText.optional(),
      path_b: serviceText.optional(),
      diff: capturedText.optional(),
    }),
  ),
  changed_messages: z.array(z.object({ index: count, index_a: count, ...editFields })),
  removed_messages: z.array(messageSchema),
  added_messages: z.array(messageSchema),
  moved_messages: z.array(z.object({ index: count, index_a: count })),
});
type DiffLists = z.output<typeof diffListsSchema>;
type ItemOf<List extends keyof DiffLists> = DiffLists[List][number];

/** Each rendering with an inline diff of the texts, and then the briefest without it. The diff is worked out once. */
function withDiff<Item extends object>(
  renderings: Renderings<Item>,
  texts: Texts | undefined,
): Renderings<Item & { diff?: string }> {
  let diff: string | undefined;
  const withIt = mapRenderings(renderings, (item) => {
    diff ??= texts && inlineDiff(...texts());
    return { ...item, diff };
  });
  return [...withIt, renderings.at(-1)!];
}

/** The two sides, and whether an edit is given as its diff alone, and a message as its outline. */
interface Comparison {
  a: ReadSide;
  b: ReadSide;
  isCompact: boolean;
}

function paramRenderings(
  param: RequestDiff["params"][number],
  { a, b, isCompact }: Comparison,
): Renderings<ItemOf<"changed_params">> {
  const head = { name: clip(param.name, 200), change: param.change };
  if (isCompact && param.texts) return withDiff([() => head], param.texts);
  const values = { before: a.param(param.name), after: b.param(param.name) };
  const renderings = combineRenderings(values, (shown) => ({ ...head, ...shown }));
  // The last two renderings keep only short values.
  return withDiff(isCompact ? renderings.slice(-2) : renderings, param.texts);
}

function toolRenderings(schema: RequestDiff["tools"][number]): Renderings<ItemOf<"changed_tools">> {
  const { before, after } = schema;
  const item = {
    name: clip((after ?? before)?.name ?? "", 200),
    change: schema.change,
    path_a: before?.path,
    path_b: after?.path,
  };
  return withDiff([() => item], schema.texts);
}

function editRenderings(
  { pair: [from, to], texts }: RequestDiff["changed"][number],
  { a, b, isCompact }: Comparison,
): Renderings<ItemOf<"changed_messages">> {
  const head = { index: to, index_a: from };
  if (isCompact) return withDiff([() => head], texts);
  const values = { before: a.message(from), after: b.message(to) };
  return withDiff(
    combineRenderings(values, (shown) => ({ ...head, ...shown })),
    texts,
  );
}

function messageRenderings(
  index: number,
  side: ReadSide,
  isCompact: boolean,
): Renderings<z.output<typeof messageSchema>> {
  if (isCompact) return [() => ({ index, ...side.outline(index) }), () => ({ index })];
  return combineRenderings({ message: side.message(index) }, ({ message }) => ({ index, message }));
}

export async function pageDiffLists(pager: Pager, diff: RequestDiff, comparison: Comparison): Promise<DiffLists> {
  const { a, b, isCompact } = comparison;
  return {
    changed_params: await pager.list(diff.params, (param) => paramRenderings(param, comparison)),
    changed_tools: await pager.list(diff.tools, toolRenderings),
    changed_messages: await pager.list(diff.changed, (edit) => editRenderings(edit, comparison)),
    removed_messages: await pager.list(diff.removed, (index) => messageRenderings(index, a, isCompact)),
    added_messages: await pager.list(diff.added, (index) => messageRenderings(index, b, isCompact)),
    moved_messages: await pager.list(diff.moved, ([from, to]) => [() => ({ index: to, index_a: from })]),
  };
}

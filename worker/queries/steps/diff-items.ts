// The two sides of diff_step_contexts, and the lists of what differs between them.
import * as z from "zod";
import { inlineDiff } from "../../analysis/diff/inline-diff.ts";
import { CHANGES, type RequestDiff, type Side, type Texts } from "../../analysis/diff/request-diff.ts";
import { ServiceError } from "../../errors.ts";
import type { Usage } from "../../formats/types.ts";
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

export interface ReadSide extends Side {
  usage: Usage;
  replyKeys: string[];
  message(index: number): ValueRenderings;
  param(name: string): ValueRenderings;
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
  const side = sideOf(request, reader.contexts.read(request).blocks);
  const renderings = (value: unknown, path: string): ValueRenderings =>
    valueRenderings(value, { trace_id: trace.trace_id, step_id: step.step_id, path }, request.blocks);
  return {
    ...side,
    usage: reply?.usage ?? UNKNOWN_USAGE,
    replyKeys: reader.contexts.measure(reply?.blocks ?? [], request.model).map((block) => block.key),
    message: (index) => renderings(side.messages[index], messagePath(request, index)),
    param: (name) => renderings(paramOf(request, name), name),
  };
}

const change = z.enum(CHANGES);
const messageSchema = z.object({ index: count, message: z.unknown().optional() });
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

function paramRenderings(
  param: RequestDiff["params"][number],
  a: ReadSide,
  b: ReadSide,
): Renderings<ItemOf<"changed_params">> {
  const values = { before: a.param(param.name), after: b.param(param.name) };
  const head = { name: clip(param.name, 200), change: param.change };
  return withDiff(
    combineRenderings(values, (shown) => ({ ...head, ...shown })),
    param.texts,
  );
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
  a: ReadSide,
  b: ReadSide,
): Renderings<ItemOf<"changed_messages">> {
  const values = { before: a.message(from), after: b.message(to) };
  return withDiff(
    combineRenderings(values, (shown) => ({ index: to, index_a: from, ...shown })),
    texts,
  );
}

const messageRenderings = (index: number, side: ReadSide): Renderings<z.output<typeof messageSchema>> =>
  combineRenderings({ message: side.message(index) }, ({ message }) => ({ index, message }));

export async function pageDiffLists(pager: Pager, diff: RequestDiff, a: ReadSide, b: ReadSide): Promise<DiffLists> {
  return {
    changed_params: await pager.list(diff.params, (param) => paramRenderings(param, a, b)),
    changed_tools: await pager.list(diff.tools, toolRenderings),
    changed_messages: await pager.list(diff.changed, (edit) => editRenderings(edit, a, b)),
    removed_messages: await pager.list(diff.removed, (index) => messageRenderings(index, a)),
    added_messages: await pager.list(diff.added, (index) => messageRenderings(index, b)),
    moved_messages: await pager.list(diff.moved, ([from, to]) => [() => ({ index: to, index_a: from })]),
  };
}

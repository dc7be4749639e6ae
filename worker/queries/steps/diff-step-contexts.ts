import * as z from "zod";
import { inlineDiff } from "../../analysis/diff/inline-diff.ts";
import { CHANGES, diffRequests, type Side, type Texts } from "../../analysis/diff/request-diff.ts";
import { ServiceError } from "../../errors.ts";
import type { Usage } from "../../formats/types.ts";
import { UNKNOWN_USAGE } from "../../formats/usage.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { PARTLY_CAPTURED, StepReader } from "../../reading/step-reader.ts";
import type { NumberedStep } from "../../store/steps.ts";
import type { TraceRow } from "../../store/traces.ts";
import { clip } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { itemForms, valueForms } from "../paging/stubs.ts";
import { choice, pageArguments, stepIndex, text, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { amount, captured, count, own, resultFields, resultHead } from "../support/results.ts";
import { messagePath, messagesOf } from "./get-step-context.ts";
import { argument, phrase, tool, withNextStep } from "../../phrase.ts";

interface ReadSide extends Side {
  usage: Usage;
  replyKeys: string[];
  message(index: number): Forms<unknown>;
  param(name: string): Forms<unknown>;
}

async function readSide(reader: StepReader, trace: TraceRow, step: NumberedStep): Promise<ReadSide> {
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
  const messages = messagesOf(request);
  const forms = (value: unknown, path: string): Forms<unknown> =>
    valueForms(value, { trace_id: trace.trace_id, step_id: step.step_id, path }, request.blocks);
  return {
    request,
    messages,
    blocks: reader.contexts.read(request).blocks,
    usage: reply?.usage ?? UNKNOWN_USAGE,
    replyKeys: reader.contexts.measure(reply?.blocks ?? [], request.model).map((block) => block.key),
    message: (index) => forms(messages[index], messagePath(request, index)),
    param: (name) => forms(new Map(Object.entries({ ...request.body, ...request.otherParams })).get(name), name),
  };
}

async function parentIndex({ store, budget }: QueryContext, trace: TraceRow, { index }: NumberedStep): Promise<number> {
  const parent = (await currentAnalysis(store, trace, budget, { first: index, last: index })).summaries[index]?.parent;
  if (parent === undefined)
    throw new ServiceError(
      "invalid_argument",
      withNextStep(`Step ${index} is not known to continue an earlier step.`, phrase`Give ${argument("step_a")}.`),
    );
  return parent;
}

/** The last form goes without the inline diff. */
function withDiff<Item extends object>(forms: Forms<Item>, texts: Texts | undefined): Forms<Item & { diff?: string }> {
  let worked: string | undefined;
  return [
    ...forms.map((form) => () => ({ ...form(), diff: (worked ??= texts && inlineDiff(...texts())) })),
    forms.at(-1)!,
  ];
}

const change = z.enum(CHANGES);
const messageSchema = z.object({ index: count, message: z.unknown().optional() });
const both = { before: z.unknown().optional(), after: z.unknown().optional(), diff: captured.optional() };

export const diffStepContextsQuery = defineQuery({
  name: "diff_step_contexts",
  title: "Compare two steps",
  description: [
    "What changed between two model calls: messages added, removed, changed or moved, and changes to the system prompt,",
    "tools and parameters. Content is matched by what it says, not by position. Edits come as [-old-]{+new+}.",
    'Example: {"trace_id":"chat-42","step_a":2,"step_b":3}',
  ],
  route: "/traces/:trace_id/diff",
  command: "diff",
  pagedLists: [
    "changed_params",
    "changed_tools",
    "changed_messages",
    "removed_messages",
    "added_messages",
    "moved_messages",
  ],
  input: z.object({
    trace_id: traceId,
    step_a: stepIndex.optional().describe("Default: the step that step_b continues."),
    step_b: stepIndex.optional(),
    step_id_a: text.optional().describe("Instead of step_a."),
    step_id_b: text.optional().describe("Instead of step_b."),
    trace_id_b: text.optional().describe("If step_b is in another trace."),
    diff_type: choice(["all", "messages", "tools", "params", "tokens"])
      .optional()
      .describe("What to list. Default all."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    trace_id: own,
    trace_id_b: own.optional(),
    step_a: count,
    step_b: count,
    counts: z.object({
      added: count,
      removed: count,
      changed: count,
      moved: count,
      unchanged: count,
      tools: count,
      params: count,
    }),
    token_delta: z.object({ prompt: amount, completion: amount }),
    changed_params: z.array(z.object({ name: captured, change, ...both })),
    changed_tools: z.array(
      z.object({
        name: captured.optional(),
        change,
        path_a: own.optional(),
        path_b: own.optional(),
        diff: captured.optional(),
      }),
    ),
    changed_messages: z.array(z.object({ index: count, index_a: count, ...both })),
    removed_messages: z.array(messageSchema),
    added_messages: z.array(messageSchema),
    moved_messages: z.array(z.object({ index: count, index_a: count })),
    truncated: z.boolean(),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { diff_type: type = "all" } = args;
    const locate = new Locator(context, args);
    const traceA = await locate.trace(args.trace_id);
    const traceB = args.trace_id_b === undefined ? traceA : await locate.trace(args.trace_id_b);
    const stepB = await locate.step(traceB, args.step_b, args.step_id_b, "step_b");
    const isDefault = args.step_a === undefined && args.step_id_a === undefined && traceA === traceB;
    const stepA = await locate.step(
      traceA,
      isDefault ? await parentIndex(context, traceB, stepB) : args.step_a,
      args.step_id_a,
      "step_a",
    );
    const pager = locate.pager("diff_step_contexts", type);

    const reader = new StepReader(context.store, traceA);
    const a = await readSide(reader, traceA, stepA);
    const b = await readSide(traceA === traceB ? reader : new StepReader(context.store, traceB), traceB, stepB);
    const { added, removed, changed, moved, unchanged, tools, params } = diffRequests(
      a,
      b,
      traceA === traceB && stepA.index < stepB.index ? a.replyKeys : [],
    );
    const delta = (field: "prompt" | "completion"): number | null =>
      a.usage[field] === null || b.usage[field] === null ? null : b.usage[field] - a.usage[field];
    const isSame = [added, removed, changed, moved, tools, params].every((list) => list.length === 0);

    const frame = pager.frame({
      ...resultHead(undefined, [
        isSame &&
          stepA.sha256 !== stepB.sha256 &&
          "The content is the same. The bytes differ only in form: spacing, key order, ids or cache markers.",
      ]),
      trace_id: traceA.trace_id,
      trace_id_b: args.trace_id_b && traceB.trace_id,
      step_a: stepA.index,
      step_b: stepB.index,
      counts: {
        added: added.length,
        removed: removed.length,
        changed: changed.length,
        moved: moved.length,
        unchanged,
        tools: tools.length,
        params: params.length,
      },
      token_delta: { prompt: delta("prompt"), completion: delta("completion") },
      changed_params: [],
      changed_tools: [],
      changed_messages: [],
      removed_messages: [],
      added_messages: [],
      moved_messages: [],
      truncated: false,
    });
    const only = <Item>(kind: string, items: Item[]): Item[] => (type === "all" || type === kind ? items : []);
    const isPrompt = ({ name }: { name: string }): boolean =>
      [a, b].some((side) => side.request.blockKeys.includes(name));
    const listed = (side: ReadSide) => (index: number) =>
      itemForms([side.message(index)], ([message]) => ({ index, message }));
    return {
      ...frame,
      changed_params: await pager.list(
        type === "messages" ? params.filter(isPrompt) : only("params", params),
        ({ name, change: how, texts }) =>
          withDiff(
            itemForms([a.param(name), b.param(name)], ([before, after]) => ({
              name: clip(name, 200),
              change: how,
              before,
              after,
            })),
            texts,
          ),
      ),
      changed_tools: await pager.list(only("tools", tools), ({ change: how, before, after, texts }) =>
        withDiff(
          [
            () => ({
              name: clip((after ?? before)?.name ?? "", 200),
              change: how,
              path_a: before?.path,
              path_b: after?.path,
            }),
          ],
          texts,
        ),
      ),
      changed_messages: await pager.list(only("messages", changed), ({ pair: [from, to], texts }) =>
        withDiff(
          itemForms([a.message(from), b.message(to)], ([before, after]) => ({
            index: to,
            index_a: from,
            before,
            after,
          })),
          texts,
        ),
      ),
      removed_messages: await pager.list(only("messages", removed), listed(a)),
      added_messages: await pager.list(only("messages", added), listed(b)),
      moved_messages: await pager.list(only("messages", moved), ([from, to]) => [() => ({ index: to, index_a: from })]),
      truncated: pager.isPartial,
      next_cursor: pager.cursor,
    };
  },
});

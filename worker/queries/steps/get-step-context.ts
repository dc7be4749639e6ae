import * as z from "zod";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { argument, nextStep, phrase } from "../../phrase.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { hasUntimedCalls } from "../../store/events.ts";
import type { NumberedStep } from "../../store/steps.ts";
import type { TraceRow } from "../../store/traces.ts";
import type { Section } from "../paging/pager.ts";
import { choice, pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { type QueryContext, viewerUrl } from "../support/query-context.ts";
import { capturedText, count, resultFields, resultHead, serviceText, viewerField } from "../support/results.ts";
import { requestBytes } from "./exact-bytes.ts";
import { messagesOf } from "./request-parts.ts";
import {
  callDetails,
  callDetailsSchema,
  type ReadStep,
  readStep,
  stepDetails,
  stepDetailsSchema,
} from "./step-details.ts";
import { providerNotes, unreadRequestNote } from "./step-notes.ts";
import { blockSchema, messagesPage, outlineBlocks, rawPage } from "./step-pages.ts";
import { FOLLOWING_STEPS, type ToolCall, toolCallSchema, toolCallSection } from "./step-tool-calls.ts";

const VIEWS = ["messages", "outline", "raw"] as const;
type ViewName = (typeof VIEWS)[number];

const output = z.object({
  ...resultFields,
  ...viewerField,
  trace_id: serviceText,
  step_index: count,
  ...stepDetailsSchema.shape,
  view: z.enum(VIEWS),
  model_call: callDetailsSchema
    .extend({
      response: z.unknown().optional(),
      params: z.record(capturedText, z.unknown()).optional(),
      messages: z.array(z.unknown()).optional(),
    })
    .optional(),
  total_message_count: count,
  first_message_index: count.optional(),
  tool_calls: z.array(toolCallSchema).optional(),
  blocks: z.array(blockSchema).optional(),
  text: capturedText.optional(),
  encoding: z.literal("base64").optional().describe("Set if the request is not UTF-8 text."),
  offset: count.optional(),
  truncated: z.boolean().describe("Whether more pages follow, or this one holds a stub."),
  resource_uri: serviceText.optional(),
  continuation_cursor: serviceText.nullable(),
});
type Result = z.output<typeof output>;

const stepUri = (traceId: string, step: string | number): string =>
  `trace://${encodeURIComponent(traceId)}/step/${encodeURIComponent(step)}`;

/** The fields that each view fills in, at their longest, so that the pager reserves enough room for them. */
const PLACEHOLDERS: Record<ViewName, Partial<Result>> = {
  messages: { model_call: { response: null, params: {}, messages: [] }, tool_calls: [], first_message_index: 999_999 },
  outline: { blocks: [] },
  raw: { text: "", offset: 99_999_999, encoding: "base64" },
};

/** Which tool calls belong to a step is unknown until analysis has reached it. */
const NO_TOOL_CALLS: Section<ToolCall> = { length: 0, renderings: () => undefined };

const NO_DETAILS = nextStep(phrase`Raise ${argument("max_bytes")} for the step's details.`);

/** The analysis, with only the summaries that this step's page needs. */
async function analysisAround(
  { store, budget }: QueryContext,
  trace: TraceRow,
  { index }: NumberedStep,
  view: ViewName,
): Promise<Analysis> {
  // The last step lists the tool calls without a time that no step has claimed, which takes every summary.
  const listsUntimed = view === "messages" && index === trace.step_count - 1 && (await hasUntimedCalls(store, trace));
  const range = { first: listsUntimed ? 0 : Math.max(0, index - 1), last: index + FOLLOWING_STEPS };
  return currentAnalysis(store, trace, budget, range);
}

/** The result's fixed fields: with the step's details, and without them for a small page. */
async function fixedFields(
  context: QueryContext,
  { trace_id }: TraceRow,
  read: ReadStep,
  view: ViewName,
): Promise<Omit<Result, "continuation_cursor">[]> {
  const { step, request, summary } = read;
  const placeholders = PLACEHOLDERS[view];
  const place = {
    trace_id,
    step_index: step.index,
    view,
    total_message_count: "body" in request ? messagesOf(request).length : 0,
  };
  const notes = view === "raw" ? [] : [unreadRequestNote(read), ...providerNotes(read)];
  const full = {
    ...resultHead({ pending: !summary }, notes),
    ...place,
    ...stepDetails(read),
    ...placeholders,
    model_call: { ...callDetails(read, context.store.overrides), ...placeholders.model_call },
    truncated: false,
    resource_uri: stepUri(trace_id, step.index),
    viewer_url: viewerUrl(context, trace_id, step.step_id),
  };
  return [full, { ...resultHead(undefined, [NO_DETAILS]), ...place, ...placeholders, truncated: false }];
}

export const getStepContextQuery = defineQuery({
  name: "get_step_context",
  title: "Get a step's context",
  description: [
    "Exactly what the model was sent in one call, and its response.",
    "view=messages gives the provider's own messages, and each tool result as returned beside as inserted.",
    "view=outline gives a line per block: start there for a large context.",
    "view=raw gives the exact request, in pages whose text joins.",
    "An item too large for a page is a stub that names its read_block call.",
  ],
  route: "/traces/:trace_id/steps/:step_index",
  command: "show",
  pagedLists: ["blocks", "tool_calls", "model_call.params", "model_call.messages"],
  input: z.object({
    ...stepArguments,
    view: choice(VIEWS).optional().describe("Default messages."),
    ...pageArguments,
  }),
  output,

  redacted: (args) => (args.view === "raw" ? undefined : { ...args, view: "outline" as const }),

  async run(context, args) {
    const { store } = context;
    const { view = "messages" } = args;
    const locate = new Locator(context, args);
    const trace = await locate.trace(args.trace_id);
    const step = await locate.step(trace, args.step_index, args.step_id);
    const pager = locate.pager("get_step_context", view);
    const reader = new StepReader(store, trace);
    const analysis = await analysisAround(context, trace, step, view);
    const read = await readStep(reader, step, analysis);
    const fixed = pager.reserve(...(await fixedFields(context, trace, read, view)));
    const resultWith = (content: Partial<Result>): Result => ({
      ...fixed,
      ...content,
      truncated: pager.isPartial,
      continuation_cursor: pager.cursor,
    });

    if (view === "raw") return resultWith(rawPage(pager, await requestBytes(reader.content, step)));
    if (view === "outline") return resultWith({ blocks: await outlineBlocks(pager, reader, read) });
    const readToEnd = (): Promise<Analysis> =>
      currentAnalysis(store, trace, context.budget, { first: Math.max(0, step.index - 1), last: trace.step_count });
    const toolCallList = read.summary
      ? await toolCallSection(store, reader, analysis, step.index, readToEnd)
      : NO_TOOL_CALLS;
    const { toolCalls, firstMessageIndex, ...call } = await messagesPage(pager, trace.trace_id, read, toolCallList);
    return resultWith({
      model_call: { ...fixed.model_call, ...call },
      tool_calls: toolCalls,
      first_message_index: firstMessageIndex,
    });
  },
});

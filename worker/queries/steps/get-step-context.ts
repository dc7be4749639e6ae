import { isUtf8 } from "node:buffer";
import * as z from "zod";
import type { ContextBlock } from "../../analysis/context/context.ts";
import { labelOf } from "../../analysis/tokens/estimate.ts";
import { BLOCK_KINDS, type ParsedRequest, ROLES } from "../../formats/types.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { hasUntimedCalls } from "../../store/events.ts";
import { clip } from "../../text.ts";
import type { Forms, Pager } from "../paging/pager.ts";
import { valueForms } from "../paging/stubs.ts";
import { choice, pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import { amount, captured, count, own, resultFields, resultHead, viewerField } from "../support/results.ts";
import { requestBytes } from "./exact-bytes.ts";
import {
  callDetails,
  callDetailsSchema,
  providerNotes,
  type ReadStep,
  stepDetails,
  stepDetailsSchema,
  unreadRequestNote,
} from "./step-details.ts";
import { FOLLOWING_STEPS, toolCallSchema, toolCallSection } from "./step-tool-calls.ts";
import { argument, nextStep, phrase } from "../../phrase.ts";

const VIEWS = ["messages", "outline", "raw"] as const;

const blockSchema = z.object({
  block_index: count,
  path: own,
  role: z.enum(ROLES).optional(),
  kind: z.enum(BLOCK_KINDS).optional(),
  label: own.optional(),
  tool: captured.optional(),
  bytes: count,
  estimated_tokens: amount.optional(),
  cache_marker: z.boolean().optional(),
  preview: captured.optional(),
});

const output = z.object({
  ...resultFields,
  ...viewerField,
  trace_id: own,
  step_index: count,
  ...stepDetailsSchema.shape,
  view: z.enum(VIEWS),
  model_call: callDetailsSchema
    .extend({
      response: z.unknown().optional(),
      params: z.record(captured, z.unknown()).optional(),
      messages: z.array(z.unknown()).optional(),
    })
    .optional(),
  total_message_count: count,
  first_message_index: count.optional(),
  tool_calls: z.array(toolCallSchema).optional(),
  blocks: z.array(blockSchema).optional(),
  text: captured.optional(),
  encoding: z.literal("base64").optional().describe("Set if the request is not UTF-8 text."),
  offset: count.optional(),
  truncated: z.boolean().describe("Whether more pages follow, or this one holds a stub."),
  resource_uri: own.optional(),
  continuation_cursor: own.nullable(),
});
type Result = z.output<typeof output>;

/** Responses takes one string in place of a list. */
export const messagesOf = ({ body, messagesKey }: ParsedRequest): unknown[] => [body[messagesKey] ?? []].flat();

export const messagePath = ({ body, messagesKey }: ParsedRequest, index: number): string =>
  Array.isArray(body[messagesKey]) ? `${messagesKey}[${index}]` : messagesKey;

const stepUri = (traceId: string, step: string | number): string =>
  `trace://${encodeURIComponent(traceId)}/step/${encodeURIComponent(step)}`;

function blockForms(block: ContextBlock, index: number): Forms<z.output<typeof blockSchema>> {
  const brief = { block_index: index, path: block.path, bytes: block.bytes };
  return [
    () => ({
      ...brief,
      role: block.role,
      kind: block.kind,
      label: labelOf(block),
      tool: block.name && clip(block.name, 100),
      estimated_tokens: block.tokens,
      cache_marker: block.cacheMarker && true,
      preview: clip(block.text, block.media ? 160 : 100),
    }),
    () => brief,
  ];
}

/** Offsets count bytes, so a page costs the same wherever it starts. */
function rawPage(pager: Pager, request: Uint8Array, cap: number): Pick<Result, "text" | "offset" | "encoding"> {
  const bytes = Buffer.from(request.buffer, request.byteOffset, request.length);
  const [offset = 0] = pager.start;
  const encoding = isUtf8(bytes) ? "utf8" : "base64";
  // A page holds less than half the cap, so a character that is split at this end is never part of it.
  const slice = pager.slice(bytes.toString(encoding, offset, offset + cap));
  const text = encoding === "utf8" ? slice : slice.slice(0, slice.length - (slice.length % 4));
  const end = offset + Buffer.byteLength(text, encoding);
  if (end < bytes.length) pager.stopAt([end]);
  return { text, offset, encoding: encoding === "base64" ? encoding : undefined };
}

async function nativePage(
  pager: Pager,
  traceId: string,
  { step, request, reply }: ReadStep,
  toolCalls: () => Promise<Result["tool_calls"]>,
): Promise<[Result["model_call"], Partial<Result>]> {
  const parsed = "body" in request ? request : undefined;
  const forms = (value: unknown, path: string): Forms<unknown> =>
    valueForms(value, { trace_id: traceId, step_id: step.step_id, path }, parsed?.blocks);
  const params = Object.entries(parsed?.body ?? {}).filter(([key]) => key !== parsed?.messagesKey && key !== "model");
  const [response] = await pager.list(reply ? [reply.body] : [], (body) => forms(body, "response"));
  const shown = await pager.list(params, ([key, value]) =>
    forms(value, key).map((form) => (): [string, unknown] => [clip(key, 200), form()]),
  );
  const calls = await toolCalls();
  let first: number | undefined;
  const messages = await pager.list(parsed ? messagesOf(parsed) : [], (message, index) => {
    first ??= index;
    return forms(message, messagePath(parsed!, index));
  });
  return [
    { response, params: Object.fromEntries(shown), messages },
    { tool_calls: calls, first_message_index: messages.length > 0 ? first : undefined },
  ];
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
    // The last step lists the tool calls without a time that no step has claimed, which takes every summary.
    const listsUntimed =
      view === "messages" && step.index === trace.step_count - 1 && (await hasUntimedCalls(store, trace));
    const range = { first: listsUntimed ? 0 : Math.max(0, step.index - 1), last: step.index + FOLLOWING_STEPS };
    const analysis = await currentAnalysis(store, trace, context.budget, range);
    const summary = analysis.summaries[step.index]?.id === step.step_id ? analysis.summaries[step.index] : undefined;
    const request = await reader.request(step);
    const read = {
      step,
      header: await reader.content.requestHeader(step),
      request,
      ...(await reader.response(step)),
      summary,
    };

    const lists = {
      messages: {
        model_call: { response: null, params: {}, messages: [] },
        tool_calls: [],
        first_message_index: 999_999,
      },
      outline: { blocks: [] },
      raw: { text: "", offset: 99_999_999, encoding: "base64" as const },
    }[view];
    const place = {
      trace_id: trace.trace_id,
      step_index: step.index,
      view,
      total_message_count: "body" in request ? messagesOf(request).length : 0,
    };
    const frame = pager.frame<Omit<Result, "continuation_cursor">>(
      {
        ...resultHead({ pending: !summary }, view === "raw" ? [] : [unreadRequestNote(read), ...providerNotes(read)]),
        ...place,
        ...stepDetails(read),
        ...lists,
        model_call: { ...callDetails(read, await store.overrides()), ...("model_call" in lists && lists.model_call) },
        truncated: false,
        resource_uri: stepUri(trace.trace_id, step.index),
        viewer_url: viewerUrl(context, trace.trace_id, step.step_id),
      },
      {
        ...resultHead(undefined, [nextStep(phrase`Raise ${argument("max_bytes")} for the step's details.`)]),
        ...place,
        ...lists,
        truncated: false,
      },
    );

    let page: Partial<Result>;
    if (view === "raw") {
      page = rawPage(pager, await requestBytes(reader.content, step), pager.cap);
    } else if (view === "outline") {
      page = { blocks: await pager.list("body" in request ? reader.contexts.read(request).blocks : [], blockForms) };
    } else {
      const toolCalls = async (): Promise<Result["tool_calls"]> =>
        pager.section(
          summary ? await toolCallSection(store, reader, analysis, step.index) : { length: 0, forms: () => undefined },
        );
      const [call, rest] = await nativePage(pager, trace.trace_id, read, toolCalls);
      page = { model_call: { ...frame.model_call, ...call }, ...rest };
    }
    return { ...frame, ...page, truncated: pager.isPartial, continuation_cursor: pager.cursor };
  },
});

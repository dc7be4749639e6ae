// The routes that take traces in.
import type { Context } from "hono";
import * as z from "zod";
import type { BatchReply, ChunksReply, RecordList } from "../../../sdk/src/core/wire.ts";
import { ServiceError } from "../../errors.ts";
import { ingestBatch } from "../../ingest/batch.ts";
import { ChunkIndex } from "../../ingest/chunk-index.ts";
import { type ImportReply, ingestFile } from "../../ingest/file.ts";
import { isSqlite, JSON_FORMATS } from "../../ingest/readers/index.ts";
import {
  chunksQuestionSchema,
  feedbackSchema,
  gapSchema,
  stepSchema,
  tagSchema,
  toolCallSchema,
} from "../../ingest/records.ts";
import { LIMITS } from "../../limits.ts";
import { demand } from "../../roles.ts";
import { openGrownStore } from "../../store/growth.ts";
import type { Store } from "../../store/store.ts";
import { findChunkIndex } from "../../store/traces.ts";
import { validate } from "../../validation.ts";
import { bodyText, parseBody, readBody } from "../body.ts";
import { receiveSpans } from "../otlp-route.ts";
import { type Api, json, type Route } from "./route.ts";

const SIZE = `The body may have Content-Encoding: gzip, and holds up to ${LIMITS.postBytes / 2 ** 20} MB, decompressed.`;
const PROTOBUF = { "application/x-protobuf": null };

// Ingest checks each record by itself, against these same schemas.
const lists = {
  steps: z.array(stepSchema).nullish(),
  tool_calls: z.array(toolCallSchema).nullish(),
  tags: z.array(tagSchema).nullish(),
  gaps: z.array(gapSchema).nullish(),
  feedback: z.array(feedbackSchema).nullish(),
} satisfies Record<RecordList, z.ZodType>;

const batchSchema = z.strictObject({ schema_version: z.string().nullish(), ...lists });

export const rejectionSchema = z.object({
  path: z.string().describe("The record, such as steps[3]."),
  code: z.string(),
  message: z.string(),
});

const batchReplySchema = z.object({
  accepted: z.int(),
  rejected: z.array(rejectionSchema),
  warnings: z.array(z.string()).optional().describe("Unknown fields that were ignored, with the likely right names."),
}) satisfies z.ZodType<BatchReply>;

const importReplySchema = batchReplySchema.extend({
  format: z.enum(JSON_FORMATS),
  trace_ids: z.array(z.string()),
  warnings: z.array(z.string()),
}) satisfies z.ZodType<ImportReply>;

const chunksReplySchema = z.object({
  held: z.array(z.tuple([z.int(), z.int()])).describe("The runs of chunks that are held, each as [first, count]."),
  base: z.string().optional().describe("Names those chunks, joined together, as the base of a request_delta."),
}) satisfies z.ZodType<ChunksReply>;

const spansSchema = z.looseObject({ resourceSpans: z.array(z.looseObject({})).optional() });
const spansReplySchema = z.object({
  partialSuccess: z.object({ rejectedSpans: z.string(), errorMessage: z.string() }).optional(),
});

async function storeOf(c: Context<Api>): Promise<Store> {
  demand(c.var.caller.role, "send traces");
  const { store } = await openGrownStore(c.env, c.var.caller.project);
  return { ...store, memory: c.var.memory };
}

const storing = <Schema extends z.ZodType<BatchReply>>(
  reply: Schema,
  ingest: (store: Store, body: Uint8Array) => Promise<z.output<Schema>>,
): Pick<Route, "replies" | "handle"> => ({
  replies: {
    200: { description: "The accepted records are stored.", content: json(reply) },
    422: { description: "Every record was rejected.", content: json(reply) },
  },
  async handle(c) {
    const result: BatchReply = await ingest(
      await storeOf(c),
      await readBody(c.req.raw, LIMITS.postBytes, c.var.memory),
    );
    return c.json(result, result.accepted === 0 && result.rejected.length > 0 ? 422 : 200);
  },
});

function fileText(body: Uint8Array): string {
  if (isSqlite(body))
    throw new ServiceError("invalid_argument", "This is a SQLite file. Load it with `ctxtrail import FILE`.");
  return bodyText(body);
}

export const SENDING: Route[] = [
  {
    method: "post",
    path: "/steps",
    name: "send_steps",
    summary: "Send steps, tool calls, tags, gaps and feedback",
    description: `A step needs one of request, request_base64, request_delta and request_omitted. One bad record costs no other, and step_id and id make a record safe to repeat. ${SIZE}`,
    body: json(batchSchema),
    ...storing(batchReplySchema, (store, body) => ingestBatch(store, parseBody(body))),
  },
  {
    method: "post",
    path: "/chunks",
    name: "find_chunks",
    summary: "Ask which chunks of a request a trace holds",
    description:
      "Lets a sender that has kept no earlier request upload only what is new. It stores nothing, and confirms only whole chunks of at least 256 bytes.",
    body: json(chunksQuestionSchema),
    replies: { 200: { description: "What the trace's latest requests hold.", content: json(chunksReplySchema) } },
    async handle(c) {
      const store = await storeOf(c);
      const body = parseBody(await readBody(c.req.raw, LIMITS.formBytes));
      const { trace_id, chunks } = validate(chunksQuestionSchema, body, "invalid_argument", "The body");
      return c.json(new ChunkIndex(await findChunkIndex(store, trace_id)).answer(chunks));
    },
  },
  {
    method: "post",
    path: "/traces",
    name: "send_spans",
    summary: "Send OpenTelemetry spans",
    description: `OTLP/HTTP: takes an ExportTraceServiceRequest, and answers in the same encoding. ${SIZE}`,
    body: { ...json(spansSchema), ...PROTOBUF },
    replies: {
      200: { description: "An ExportTraceServiceResponse.", content: { ...json(spansReplySchema), ...PROTOBUF } },
      default: {
        description: "A google.rpc.Status.",
        content: { ...json(z.object({ code: z.int(), message: z.string() })), ...PROTOBUF },
      },
    },
    handle: async (c) => receiveSpans(c, await storeOf(c)),
  },
  {
    method: "post",
    path: "/import",
    name: "import_file",
    summary: "Import a file",
    description: `Takes a ctxtrail export, a HAR file, OTLP JSON, or the JSON of Jaeger, Langfuse or ctx-capture, and tells which by itself. Importing a file again changes nothing. ${SIZE}`,
    body: { "application/octet-stream": null },
    ...storing(importReplySchema, (store, body) => ingestFile(store, fileText(body))),
  },
];

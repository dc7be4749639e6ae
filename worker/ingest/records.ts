// The schemas of posted records. Each record is validated by itself, so that a bad one does not fail the rest of its post.
import * as z from "zod";
import { MAX_CHUNKS } from "../../sdk/src/core/chunks.ts";
import type {
  ChunksQuestion,
  FeedbackRecord,
  GapRecord,
  StepRecord,
  TagRecord,
  ToolCallRecord,
} from "../../sdk/src/core/wire.ts";
import { asText, isContainer, isObject } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import { formatNumber } from "../numbers.ts";
import { clip } from "../text.ts";
import { readTime } from "../time.ts";
import { arrayOf, idSchema } from "../validation.ts";

/** Null means absent: most languages write it for a field that they have no value for. */
const optional = <Schema extends z.ZodType>(
  schema: Schema,
): z.ZodType<z.output<Schema> | undefined, z.input<Schema> | null | undefined> & { _zod: { optin: "optional" } } =>
  schema.nullish().transform((value) => value ?? undefined) as never;

const time = z
  .union([z.string(), z.number()], "must be an ISO 8601 time")
  .transform((value, context) => readTime(value, context));
const size = z.int().nonnegative();
const hash = z
  .string()
  .regex(/^[0-9a-f]{64}$/i, "must be a SHA-256 in hex")
  .toLowerCase();
const base64 = z.string().regex(/^[\w+/\s-]*(?:==?\s*)?$/, "must be base64");
const body = z
  .custom<string | object>((value) => typeof value === "string" || isContainer(value), "must be a string or an object")
  .meta({ type: ["string", "object", "array"], description: "The exact body as a string. Other JSON is serialised." });
export const omittedSchema = z.object({
  size: optional(size),
  sha256: optional(hash),
  reason: z.string().transform((text) => clip(text, 300)),
});
const errorText = z
  .unknown()
  .optional()
  .transform((value) => (value == null || value === "" || value === false ? undefined : asText(value)));

/** A label that goes into a column. Refusing a step over its agent's name would lose more than cleaning the name. */
export const cleanName = (text: string): string =>
  clip(text, LIMITS.idLength)
    .toWellFormed()
    .replaceAll(/\p{Cc}/gu, " ");
const name = z.string().transform((text) => cleanName(text) || undefined);

/** An enum in any letter case. */
const choice = <const Values extends [string, ...string[]]>(
  values: Values,
): z.ZodType<Values[number], Values[number]> =>
  z.preprocess((value) => (typeof value === "string" ? value.toLowerCase() : value), z.enum(values)) as never;

const fidelity = optional(choice(["wire", "reserialized", "redacted", "imported"]));

export const deltaSchema = z.object({
  base: z
    .string()
    .regex(/^([0-9a-f]{64}|chunks:[0-9a-f.,]+)$/i, "must be a SHA-256 in hex, or the base that POST /v1/chunks gave")
    .toLowerCase(),
  sha256: hash,
  size,
  ops: arrayOf(z.union([z.string(), z.tuple([size, size])], "must be text, or [offset, length]"), 200_000),
});

const REQUEST_FIELDS = ["request", "request_base64", "request_delta", "request_omitted"] as const;
const RESPONSE_FIELDS = ["response", "response_base64", "response_omitted"] as const;

export const stepSchema = z
  .object({
    trace_id: idSchema,
    step_id: optional(idSchema),
    seq: optional(size),
    started_at: optional(time),
    ended_at: optional(time),
    agent_name: optional(name),
    agent_version: optional(name),
    parent_agent: optional(name),
    mark: optional(name),
    metadata: optional(z.custom<Record<string, unknown>>(isObject, "must be an object").meta({ type: "object" })),
    fidelity,
    url: optional(z.string().transform((text) => clip(text, 2000))),
    request: optional(body),
    request_base64: optional(base64),
    request_delta: optional(deltaSchema),
    request_omitted: optional(omittedSchema),
    partial: optional(z.string().transform((text) => clip(text, 300) || undefined)),
    keeps_history: optional(z.boolean()),
    status: optional(z.int().min(0).max(999)),
    content_type: optional(name),
    request_id: optional(name),
    response: optional(body),
    response_base64: optional(base64),
    response_omitted: optional(omittedSchema),
    outcome: optional(choice(["complete", "aborted", "failed"])),
    error: errorText,
  })
  .superRefine((step, context) => {
    const requests = REQUEST_FIELDS.filter((field) => step[field] !== undefined);
    const responses = RESPONSE_FIELDS.filter((field) => step[field] !== undefined);
    if (requests.length === 0) {
      context.addIssue({
        code: "custom",
        path: ["request"],
        message: "is required: the exact body as a string, or an object",
      });
    }
    for (const [first, second] of [requests, responses]) {
      if (second)
        context.addIssue({
          code: "custom",
          path: [second],
          message: `cannot be given with ${first}; send one of them`,
        });
    }
  }) satisfies z.ZodType<unknown, StepRecord>;

export const toolCallSchema = z.object({
  trace_id: idSchema,
  tool_name: z.string().min(1, "must not be empty"),
  id: optional(idSchema),
  tool_call_id: optional(z.string()),
  seq: optional(size),
  started_at: optional(time),
  ended_at: optional(time),
  agent_name: optional(name),
  args_raw: z.unknown().optional(),
  result_as_returned: z.unknown().optional(),
  result_omitted: optional(omittedSchema),
  fidelity,
  error: errorText,
}) satisfies z.ZodType<unknown, ToolCallRecord>;

export const tagSchema = z.object({
  trace_id: idSchema,
  label: z.string().min(1, "must not be empty").transform(cleanName),
  texts: arrayOf(z.string()),
}) satisfies z.ZodType<unknown, TagRecord>;

export const gapSchema = z.object({
  trace_id: idSchema,
  id: optional(idSchema),
  started_at: time,
  ended_at: optional(time),
  count: optional(size),
  reason: optional(z.string().transform((text) => clip(text, 300))),
}) satisfies z.ZodType<unknown, GapRecord>;

const SCORE_RANGE = "must be a number from -1 to 1";

export const feedbackSchema = z
  .object({
    trace_id: idSchema,
    id: optional(idSchema),
    step_id: optional(idSchema),
    score: optional(z.number(SCORE_RANGE).min(-1, SCORE_RANGE).max(1, SCORE_RANGE)),
    // A form whose box was left empty sends an empty text.
    comment: optional(
      z
        .string()
        .max(LIMITS.commentLength, `must have at most ${formatNumber(LIMITS.commentLength)} characters`)
        .transform((text) => (text.trim() === "" ? undefined : text)),
    ),
    started_at: optional(time),
    seq: optional(size),
    fidelity,
  })
  .refine(
    ({ score, comment }) => score !== undefined || comment !== undefined,
    "must have a score from -1 to 1, a comment, or both",
  ) satisfies z.ZodType<unknown, FeedbackRecord>;

export const chunksQuestionSchema = z.object({
  trace_id: idSchema,
  chunks: arrayOf(
    z
      .string()
      .regex(/^[0-9a-f]{16}$/i, "must be the first 16 hex digits of a chunk's SHA-256")
      .toLowerCase(),
    MAX_CHUNKS,
  ),
}) satisfies z.ZodType<ChunksQuestion>;

export type Step = z.output<typeof stepSchema>;
export type ToolCall = z.output<typeof toolCallSchema>;
export type Tag = z.output<typeof tagSchema>;
export type Gap = z.output<typeof gapSchema>;
export type Feedback = z.output<typeof feedbackSchema>;

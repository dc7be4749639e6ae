import * as z from "zod";
import type { BatchReply, RecordList, Rejection } from "../../sdk/src/core/wire.ts";
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { checkSchemaVersion } from "../schema-version.ts";
import type { Store } from "../store/store.ts";
import { formatNumber } from "../numbers.ts";
import { validate } from "../validation.ts";
import {
  incomingFeedback,
  incomingGap,
  type IncomingRecord,
  incomingStep,
  incomingTag,
  incomingToolCall,
} from "./incoming.ts";
import { feedbackSchema, gapSchema, stepSchema, tagSchema, toolCallSchema } from "./records.ts";
import { UnknownFields } from "./unknown-fields.ts";
import { writeRecords } from "./write.ts";

const reader =
  <Schema extends z.ZodType>(schema: Schema, convert: (record: z.output<Schema>) => IncomingRecord) =>
  (value: unknown): IncomingRecord =>
    convert(validate(schema, value, "invalid_record", "The record"));

const READERS: Record<RecordList, (value: unknown) => IncomingRecord> = {
  steps: reader(stepSchema, incomingStep),
  tool_calls: reader(toolCallSchema, incomingToolCall),
  tags: reader(tagSchema, incomingTag),
  gaps: reader(gapSchema, incomingGap),
  feedback: reader(feedbackSchema, incomingFeedback),
};
const LISTS = Object.keys(READERS) as RecordList[];

const listSchema = z.custom<unknown[]>(Array.isArray, "must be an array of records").nullish();
// Strict, because a misspelt list would otherwise be dropped under a 200.
const batchSchema = z
  .strictObject(
    {
      schema_version: z.string().nullish(),
      steps: listSchema,
      tool_calls: listSchema,
      tags: listSchema,
      gaps: listSchema,
      feedback: listSchema,
    },
    {
      error: `must be an object like {"steps": […], "tool_calls": […]}, with no keys but ${LISTS.join(", ")} and schema_version`,
    },
  )
  .refine((batch) => LISTS.some((name) => batch[name]), `must have at least one of ${LISTS.join(", ")}`);

/** The record, or why it is not valid. */
function readRecord(list: RecordList, value: unknown): IncomingRecord | ServiceError {
  try {
    return READERS[list](value);
  } catch (error) {
    if (error instanceof ServiceError) return error;
    throw error;
  }
}

/** Stores the body of a `POST /v1/steps`. */
export async function ingestBatch(store: Store, body: unknown): Promise<BatchReply> {
  checkSchemaVersion((body as { schema_version?: unknown } | null)?.schema_version);
  const batch = validate(batchSchema, body, "invalid_argument", "The body");
  const total = LISTS.reduce((sum, name) => sum + (batch[name]?.length ?? 0), 0);
  if (total > LIMITS.postRecords) {
    throw new ServiceError(
      "too_large",
      `The post has ${formatNumber(total)} records and the limit is ${formatNumber(LIMITS.postRecords)}. Split it.`,
    );
  }

  const posted = LISTS.flatMap((name) =>
    (batch[name] ?? []).map((value, index) => ({ path: `${name}[${index}]`, record: readRecord(name, value) })),
  );
  const valid = posted.flatMap(({ record }) => (record instanceof ServiceError ? [] : [record]));
  const refusals = await writeRecords(store, valid);
  const rejected = posted.flatMap(({ path, record }): Rejection[] => {
    const error = record instanceof ServiceError ? record : refusals.get(record);
    return error ? [{ path, code: error.code, message: error.message }] : [];
  });

  const unknownFields = new UnknownFields();
  for (const name of LISTS) {
    for (const value of batch[name] ?? []) unknownFields.add(name, value);
  }
  const { warnings } = unknownFields;
  return { accepted: total - rejected.length, rejected, warnings: warnings.length > 0 ? warnings : undefined };
}

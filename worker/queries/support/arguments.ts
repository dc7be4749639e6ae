// Argument schemas. Each also takes its value as text, which is how URLs and some models send it.
import * as z from "zod";
import { BigInteger } from "../../formats/big-integers.ts";
import { parseJson } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { readPeriodEnd } from "../../time.ts";
import { arrayOf } from "../../validation.ts";

const fromText = <Schema extends z.ZodType>(
  read: (text: string) => unknown,
  schema: Schema,
): z.ZodType<z.output<Schema>> =>
  z.preprocess((value) => (typeof value === "string" ? (read(value.trim()) ?? value) : value), schema);

export const integer = (least: number): z.ZodType<number> =>
  fromText(parseJson, z.int("must be a whole number").min(least, `must be at least ${least}`));

export const decimal = fromText(
  (text) => parseJson(text.replace(/^\$|%$/, "").replace(/^\./, "0.")),
  z.number("must be a number").nonnegative("must not be negative"),
);

export const flag = fromText((text) => parseJson(text.toLowerCase()), z.boolean("must be true or false"));

export const choice = <const Values extends readonly [string, ...string[]]>(
  values: Values,
): z.ZodType<Values[number]> =>
  fromText(
    (text) => values.find((value) => value.toLowerCase() === text.toLowerCase()),
    z.enum(values, `must be one of ${values.join(", ")}`),
  );

export const listOf = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  fromText((text) => (text.startsWith("[") ? parseJson(text) : text.split(",")), arrayOf(item));

export const jsonObject = fromText(parseJson, z.record(z.string(), z.unknown(), "must be a JSON object"));

export const time = (endOfDay: boolean): z.ZodType<number> =>
  z.preprocess(
    String,
    z.string().transform((value, context) => readPeriodEnd(value, context, endOfDay)),
  );

/** An id made of digits often arrives as a number. */
export const text = z.preprocess(
  (value) => (typeof value === "number" || value instanceof BigInteger ? String(value) : value),
  z.string(),
);

export const traceId = text.describe('From list_traces, or "latest".');

/** Advertised as a plain integer, because some model APIs refuse unions. */
export const stepIndex = z
  .custom<number | string>(
    (value) => typeof value === "string" || Number.isInteger(value),
    'must be a step index from 0, a step_id, or "latest"',
  )
  .meta({ type: "integer" });

export const stepArguments = {
  trace_id: traceId,
  step_index: stepIndex.optional().describe("From 0."),
  step_id: text.optional().describe('Instead of step_index. "latest" is the last step.'),
};

export const pageArguments = {
  cursor: z.string().optional().describe("From the previous page."),
  max_bytes: integer(LIMITS.smallestResultBytes).optional().describe("Lowers the size cap."),
};

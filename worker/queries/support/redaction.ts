// The one place that keeps captured text from the role read-redacted. It goes by a result's schema, and passes only
// numbers, booleans, enums and strings marked `own`. A field that nobody has classified is therefore withheld.
import * as z from "zod";
import { array, object } from "../../formats/json.ts";
import { own, wordsSchema } from "./results.ts";

/** No longer than the notice that it replaces, so that a page still fits. */
const NOTICE = "Redacted: captured text is withheld from you.";

const PLAIN = [z.ZodNumber, z.ZodBoolean, z.ZodEnum, z.ZodLiteral];

/** Undefined for a value that is withheld. */
function strip(schema: z.core.$ZodType, value: unknown): unknown {
  if (value == null || schema === own || schema === wordsSchema || PLAIN.some((type) => schema instanceof type))
    return value;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return strip(schema.unwrap(), value);
  if (schema instanceof z.ZodArray)
    return array(value)
      .map((item) => strip(schema.element, item))
      .filter((item) => item !== undefined);
  if (schema instanceof z.ZodRecord) return {};
  if (!(schema instanceof z.ZodObject)) return undefined;
  return Object.fromEntries(
    Object.entries<z.ZodType>(schema.shape).map(([name, field]) => {
      const kept = strip(field, object(value)[name]);
      return [name, kept !== undefined || field instanceof z.ZodOptional ? kept : ""];
    }),
  );
}

export const redact = <Schema extends z.ZodObject>(schema: Schema, result: z.output<Schema>): z.output<Schema> =>
  ({ ...object(strip(schema, result)), notice: NOTICE }) as z.output<Schema>;

// The one place that keeps captured text from the role read-redacted. It goes by a result's schema, and passes only
// numbers, booleans, enums and text that is declared as `serviceText` or `wordsSchema`. A field that nobody has
// classified is therefore withheld.
import * as z from "zod";
import { array, object } from "../../formats/json.ts";
import { serviceText, wordsSchema } from "./results.ts";

/** No longer than the notice that it replaces, so that a page still fits. */
const NOTICE = "Redacted: captured text is withheld from you.";

const PLAIN = [z.ZodNumber, z.ZodBoolean, z.ZodEnum, z.ZodLiteral];

const isShown = (schema: z.core.$ZodType): boolean =>
  schema === serviceText || schema === wordsSchema || PLAIN.some((type) => schema instanceof type);

/** Undefined for a value that is withheld. */
function strip(schema: z.core.$ZodType, value: unknown): unknown {
  if (value == null || isShown(schema)) return value;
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
      // A required field is left empty, so that the result still matches its schema.
      return [name, kept !== undefined || field instanceof z.ZodOptional ? kept : ""];
    }),
  );
}

export const redact = <Schema extends z.ZodObject>(schema: Schema, result: z.output<Schema>): z.output<Schema> =>
  ({ ...object(strip(schema, result)), notice: NOTICE }) as z.output<Schema>;

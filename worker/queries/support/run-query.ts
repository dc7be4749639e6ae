import type * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { object } from "../../formats/json.ts";
import { demand, may } from "../../roles.ts";
import { quote } from "../../text.ts";
import { validate } from "../../validation.ts";
import type { View } from "./define-query.ts";
import type { QueryContext } from "./query-context.ts";
import { redact } from "./redaction.ts";
import { retryIfTraceChanges } from "./retry-read.ts";
import { argument, joinWords, phrase, withNextStep } from "../../phrase.ts";

/** The only way to run a query. It checks the caller's role and arguments, and withholds what the role may not see. */
export async function runQuery<Input extends z.ZodObject, Output extends z.ZodObject>(
  query: View<Input, Output>,
  context: QueryContext,
  args: unknown,
): Promise<z.output<Output>> {
  demand(context.role, "read traces");
  // Models and forms fill the arguments that they do not use with null or nothing.
  const given = Object.entries(object(args)).filter(([, value]) => value !== null && value !== "");
  const known = Object.keys(query.input.shape);
  const empty = query.refusesEmpty && Object.keys(object(args)).find((name) => object(args)[name] === "");
  if (empty !== undefined) {
    const name = known.includes(empty) ? phrase`"${argument(empty)}"` : quote(empty);
    throw new ServiceError("invalid_argument", phrase`${name} is empty. Give it a value, or leave it out.`);
  }
  const stranger = given.find(([name]) => !known.includes(name));
  if (stranger) {
    const names = joinWords(
      known.map((name) => phrase`${argument(name)}`),
      ", ",
    );
    throw new ServiceError(
      "invalid_argument",
      withNextStep(`${quote(stranger[0])} is not an argument.`, phrase`Use: ${names}.`),
    );
  }
  const input = validate(query.input, Object.fromEntries(given));
  if (may(context.role, "read captured text"))
    return retryIfTraceChanges(context, (attempt) => query.run(attempt, input));
  const allowed = query.redacted?.(input);
  if (!allowed)
    throw new ServiceError(
      "forbidden",
      "The role read-redacted may not read or search captured text, and this call would. Use a key with the role read.",
    );
  return redact(query.output, await retryIfTraceChanges(context, (attempt) => query.run(attempt, allowed)));
}

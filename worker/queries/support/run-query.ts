import type * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { type JsonObject, object } from "../../formats/json.ts";
import { argument, joinWords, phrase, withNextStep } from "../../phrase.ts";
import { demand, may } from "../../roles.ts";
import { quote } from "../../text.ts";
import { validate } from "../../validation.ts";
import type { View } from "./define-query.ts";
import type { QueryContext } from "./query-context.ts";
import { redact } from "./redaction.ts";
import { retryIfTraceChanges } from "./retry-read.ts";

function unknownArgument(name: string, known: string[]): ServiceError {
  const names = joinWords(
    known.map((each) => phrase`${argument(each)}`),
    ", ",
  );
  return new ServiceError(
    "invalid_argument",
    withNextStep(`${quote(name)} is not an argument.`, phrase`Use: ${names}.`),
  );
}

function readArguments<Input extends z.ZodObject, Output extends z.ZodObject>(
  query: View<Input, Output>,
  args: JsonObject,
): z.output<Input> {
  const known = Object.keys(query.input.shape);
  const empty = query.refusesEmpty && Object.keys(args).find((name) => args[name] === "");
  if (empty !== undefined) {
    const name = known.includes(empty) ? phrase`"${argument(empty)}"` : quote(empty);
    throw new ServiceError("invalid_argument", phrase`${name} is empty. Give it a value, or leave it out.`);
  }
  // Models and HTML forms fill the arguments that they do not use with null or nothing.
  const given = Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null && value !== ""));
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown !== undefined) throw unknownArgument(unknown, known);
  return validate(query.input, given);
}

/** The only way to run a query. It checks the caller's role and arguments, and withholds what the role may not see. */
export async function runQuery<Input extends z.ZodObject, Output extends z.ZodObject>(
  query: View<Input, Output>,
  context: QueryContext,
  args: unknown,
): Promise<z.output<Output>> {
  demand(context.role, "read traces");
  const input = readArguments(query, object(args));
  const runWith = (checked: z.output<Input>): Promise<z.output<Output>> =>
    retryIfTraceChanges(context, (attempt) => query.run(attempt, checked));
  if (may(context.role, "read captured text")) return runWith(input);

  const allowed = query.redacted?.(input);
  if (!allowed)
    throw new ServiceError(
      "forbidden",
      "The role read-redacted may not read or search captured text, and this call would. Use a key with the role read.",
    );
  return redact(query.output, await runWith(allowed));
}

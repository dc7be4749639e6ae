import type * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { object } from "../../formats/json.ts";
import { tracePath } from "../../links.ts";
import { demand, may, type Role } from "../../roles.ts";
import type { Store } from "../../store/store.ts";
import type { TraceRow } from "../../store/traces.ts";
import { quote } from "../../text.ts";
import { validate } from "../../validation.ts";
import type { Budget } from "../../jobs/work-budget.ts";
import { redact } from "./redaction.ts";
import { steadily } from "./retry-read.ts";

/** What a query runs with, for the length of one invocation. */
export interface QueryContext {
  store: Store;
  role: Role;
  /** Where the service was reached, for links to the viewer. */
  origin: string;
  budget: Budget;
  /** The size of a result in bytes, unless `max_bytes` sets another, and the most that `max_bytes` can set. */
  cap: { usual: number; most: number };
  /** The traces that the running read has found, by prefix, as they were when it first did. */
  located?: Map<string, TraceRow>;
}

/** Something to read, with the schemas that check its arguments and say what in its result is captured text. */
export interface View<Input extends z.ZodObject, Output extends z.ZodObject> {
  /** Whether an empty argument is an error. Otherwise it is left out. */
  refusesEmpty?: true;
  input: Input;
  output: Output;
  /**
   * The arguments to run it with for a caller who may not read captured text, or undefined to refuse them. A filter on
   * that text would give it away. Without this, such a caller is always refused.
   */
  redacted?(input: z.output<Input>): z.output<Input> | undefined;
  run(context: QueryContext, input: z.output<Input>): Promise<z.output<Output>>;
}

/** A use case, as MCP and HTTP both offer it. */
export interface Query<Input extends z.ZodObject = z.ZodObject, Output extends z.ZodObject = z.ZodObject> extends View<
  Input,
  Output
> {
  name: string;
  /** Its HTTP route under `/v1`. Path parameters are named after its arguments. */
  route: string;
  /** Whether the route also takes a POST with the arguments as JSON, for those too large for a URL. */
  takesBody?: true;
}

export const defineView = <Input extends z.ZodObject, Output extends z.ZodObject>(
  view: View<Input, Output>,
): View<Input, Output> => view;

export const defineQuery = <Input extends z.ZodObject, Output extends z.ZodObject>(
  query: Query<Input, Output>,
): Query<Input, Output> => query;

export const viewerUrl = ({ origin, store }: QueryContext, traceId: string, stepId?: string): string =>
  origin + tracePath(store.project, traceId, stepId);

export const capOf = ({ cap }: QueryContext, maxBytes: number | undefined): number =>
  Math.min(maxBytes ?? cap.usual, cap.most);

/** The only way to run a query. It checks the caller's role and arguments, and withholds what the role may not see. */
export async function runQuery<Input extends z.ZodObject, Output extends z.ZodObject>(
  query: View<Input, Output>,
  context: QueryContext,
  args: unknown,
): Promise<z.output<Output>> {
  demand(context.role, "read traces");
  // Models and forms fill the arguments that they do not use with null or nothing.
  const given = Object.entries(object(args)).filter(([, value]) => value !== null && value !== "");
  const empty = query.refusesEmpty && Object.entries(object(args)).find(([, value]) => value === "");
  if (empty)
    throw new ServiceError("invalid_argument", `${quote(empty[0])} is empty. Give it a value, or leave it out.`);
  const known = Object.keys(query.input.shape);
  const stranger = given.find(([name]) => !known.includes(name));
  if (stranger) {
    throw new ServiceError("invalid_argument", `${quote(stranger[0])} is not an argument. Use: ${known.join(", ")}.`);
  }
  const input = validate(query.input, Object.fromEntries(given));
  if (may(context.role, "read captured text")) return steadily(context, (own) => query.run(own, input));
  const allowed = query.redacted?.(input);
  if (!allowed)
    throw new ServiceError(
      "forbidden",
      "The role read-redacted may not read or search captured text, and this call would. Use a key with the role read.",
    );
  return redact(query.output, await steadily(context, (own) => query.run(own, allowed)));
}

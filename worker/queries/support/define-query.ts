// What defines a question. MCP, HTTP, OpenAPI and the CLI all read these definitions, from ../registry.ts.
import type * as z from "zod";
import type { QueryContext } from "./query-context.ts";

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

/** A question that the API answers. A view that is no query serves only the viewer's pages. */
export interface Query<
  Name extends string = string,
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
> extends View<Input, Output> {
  /** The name of its MCP tool, and of its operation in OpenAPI. */
  name: Name;
  title: string;
  /** Sentences for a model that chooses among tools: what comes back, and when to call it. */
  description: string[];
  /** False if it is not offered over MCP. Each tool's definition takes up a model's context on every turn. */
  isTool?: false;
  /** Its HTTP route under `/v1`. Path parameters are named after its arguments. */
  route: string;
  /** Whether the route also takes a POST with the arguments as JSON, for those too large for a URL. */
  takesBody?: true;
  /** The words after `ctxtrail` that ask it, if a command does. */
  command?: string;
  /** The lists and maps of its result that are divided among pages, as dotted paths. A client joins these. */
  pagedLists: string[];
}

export const defineView = <Input extends z.ZodObject, Output extends z.ZodObject>(
  view: View<Input, Output>,
): View<Input, Output> => view;

export const defineQuery = <Name extends string, Input extends z.ZodObject, Output extends z.ZodObject>(
  query: Query<Name, Input, Output>,
): Query<Name, Input, Output> => query;

import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import * as z from "zod";
import { toServiceError } from "../errors.ts";
import { parseExactly } from "../formats/big-integers.ts";
import { LIMITS } from "../limits.ts";
import type { Query } from "../queries/support/define-query.ts";
import { capOf, type QueryContext } from "../queries/support/query-context.ts";
import { runQuery } from "../queries/support/run-query.ts";
import { byteLength, clip } from "../text.ts";

/** An output schema lists the values of an enum only if they are as few as the severities. */
const MAX_LISTED_VALUES = 4;

/**
 * A client reads an output schema to check results, and a model reads the results themselves. So it keeps each field's name
 * and type, and leaves the rest to `/openapi.json`.
 */
function keepNamesAndTypes(node: z.core.JSONSchema.BaseSchema): void {
  delete node.description;
  delete node.required;
  if (node.enum && node.enum.length > MAX_LISTED_VALUES) delete node.enum;
}

function jsonSchema(schema: z.ZodObject, io: "input" | "output"): Tool["inputSchema"] {
  const { $schema: _dialect, ...json } = z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    // Definitions take up a model's context on every turn. Results may also gain fields, so none is closed.
    override({ jsonSchema: node }) {
      if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
      if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
      if (node.additionalProperties === false) delete node.additionalProperties;
      delete node.propertyNames;
      if (io === "output") keepNamesAndTypes(node);
    },
  });
  return json as Tool["inputSchema"];
}

export const describeTool = (query: Query): Tool => ({
  name: query.name,
  title: query.title,
  description: query.description.join(" "),
  inputSchema: jsonSchema(query.input, "input"),
  outputSchema: jsonSchema(query.output, "output"),
  annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
});

/** The JSON-RPC message and the result's own fields, around an error's text. */
const ERROR_ENVELOPE_BYTES = 150;

function errorResult(error: unknown, cap: number): CallToolResult {
  const { code, message } = toServiceError(error);
  let text = `${code}: ${message}`;
  while (byteLength(JSON.stringify(text)) > cap - ERROR_ENVELOPE_BYTES)
    text = clip(text, Math.floor(text.length * 0.9));
  return { isError: true, content: [{ type: "text", text }] };
}

export async function callTool(
  query: Query,
  context: QueryContext,
  args: Record<string, unknown> = {},
): Promise<CallToolResult> {
  try {
    const text = JSON.stringify(await runQuery(query, context, args));
    // Some clients show the model only the text, and others only the structured form.
    return { content: [{ type: "text", text }], structuredContent: parseExactly(text) as Record<string, unknown> };
  } catch (error) {
    // The arguments may be what is wrong, so max_bytes is read leniently here.
    const cap = capOf(context, Number(args.max_bytes) || undefined);
    return errorResult(error, Math.max(cap, LIMITS.smallestResultBytes));
  }
}

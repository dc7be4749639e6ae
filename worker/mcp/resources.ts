import {
  ProtocolError,
  ProtocolErrorCode,
  type ReadResourceResult,
  type Resource,
  ResourceNotFoundError,
  type ResourceTemplateType,
} from "@modelcontextprotocol/server";
import { toServiceError } from "../errors.ts";
import type { QueryContext } from "../queries/support/query-context.ts";
import { runQuery } from "../queries/support/run-query.ts";
import { listTracesQuery } from "../queries/traces/list-traces.ts";
import { clip } from "../text.ts";
import { stepResource, traceResource } from "./resource-contents.ts";

const mimeType = "application/json";
/** How much of a URI an error repeats. */
const QUOTED_URI_LENGTH = 700;

export const RESOURCE_TEMPLATES: ResourceTemplateType[] = [
  { name: "trace", uriTemplate: "trace://{trace_id}", mimeType, description: "A run, with a line per step." },
  {
    name: "step",
    uriTemplate: "trace://{trace_id}/step/{step_index}",
    mimeType,
    description: "One model call, whole, up to 1 MB.",
  },
];

/** Resources have no error results, so a failure becomes a protocol error with the same message. */
function protocolError(error: unknown, uri: string): ProtocolError {
  const { code, message, status } = toServiceError(error);
  if (code === "not_found") return new ResourceNotFoundError(clip(uri, QUOTED_URI_LENGTH), message);
  return new ProtocolError(status < 500 ? ProtocolErrorCode.InvalidParams : ProtocolErrorCode.InternalError, message);
}

export async function listResources(
  context: QueryContext,
  cursor: string | undefined,
): Promise<{ resources: Resource[]; nextCursor?: string }> {
  const page = await runQuery(listTracesQuery, context, { cursor }).catch((error: unknown) =>
    Promise.reject(protocolError(error, "")),
  );
  return {
    resources: page.traces.map(({ trace_id: name }) => ({
      uri: `trace://${encodeURIComponent(name)}`,
      name,
      mimeType,
    })),
    nextCursor: page.next_cursor ?? undefined,
  };
}

/** Undefined if it is not the URI of a trace or a step. */
function parseUri(uri: string): { traceId: string; step?: string } | undefined {
  const [, traceId, step] = /^trace:\/\/([^/]+)(?:\/step\/([^/]+))?\/?$/i.exec(uri) ?? [];
  if (traceId === undefined) return undefined;
  try {
    return { traceId: decodeURIComponent(traceId), step: step && decodeURIComponent(step) };
  } catch {
    return undefined;
  }
}

export async function readResource(context: QueryContext, uri: string): Promise<ReadResourceResult> {
  const address = parseUri(uri);
  if (!address) {
    throw new ResourceNotFoundError(
      clip(uri, QUOTED_URI_LENGTH),
      "Use trace://{trace_id} or trace://{trace_id}/step/{step_index}, with ids percent-encoded.",
    );
  }
  const { traceId, step } = address;
  try {
    const value = await (step === undefined ? traceResource(context, traceId) : stepResource(context, traceId, step));
    return { contents: [{ uri, mimeType, text: JSON.stringify(value) }] };
  } catch (error) {
    throw protocolError(error, uri);
  }
}

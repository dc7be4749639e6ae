// One page of a step's content, in each of the views of get_step_context.
import { isUtf8 } from "node:buffer";
import * as z from "zod";
import type { ContextBlock } from "../../analysis/context/context.ts";
import { labelOf } from "../../analysis/tokens/estimate.ts";
import { BLOCK_KINDS, ROLES } from "../../formats/types.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { clip } from "../../text.ts";
import type { Pager, Section } from "../paging/pager.ts";
import { mapRenderings, type Renderings, type ValueRenderings } from "../paging/renderings.ts";
import { valueRenderings } from "../paging/stubs.ts";
import { amount, capturedText, count, serviceText } from "../support/results.ts";
import { messagePath, messagesOf } from "./request-parts.ts";
import type { ReadStep } from "./step-details.ts";
import type { ToolCall } from "./step-tool-calls.ts";

export const blockSchema = z.object({
  block_index: count,
  path: serviceText,
  role: z.enum(ROLES).optional(),
  kind: z.enum(BLOCK_KINDS).optional(),
  label: serviceText.optional(),
  tool: capturedText.optional(),
  bytes: count,
  estimated_tokens: amount.optional(),
  cache_marker: z.boolean().optional(),
  preview: capturedText.optional(),
});

function blockRenderings(block: ContextBlock, index: number): Renderings<z.output<typeof blockSchema>> {
  const brief = { block_index: index, path: block.path, bytes: block.bytes };
  return [
    () => ({
      ...brief,
      role: block.role,
      kind: block.kind,
      label: labelOf(block),
      tool: block.name && clip(block.name, 100),
      estimated_tokens: block.tokens,
      cache_marker: block.cacheMarker && true,
      preview: clip(block.text, block.media ? 160 : 100),
    }),
    () => brief,
  ];
}

export function outlineBlocks(
  pager: Pager,
  reader: StepReader,
  { request }: ReadStep,
): Promise<z.output<typeof blockSchema>[]> {
  return pager.list("body" in request ? reader.contexts.read(request).blocks : [], blockRenderings);
}

/** Offsets count bytes, so a page costs the same wherever it starts. */
export function rawPage(pager: Pager, request: Uint8Array): { text: string; offset: number; encoding?: "base64" } {
  const bytes = Buffer.from(request.buffer, request.byteOffset, request.length);
  const [offset = 0] = pager.start;
  const encoding = isUtf8(bytes) ? "utf8" : "base64";
  // A page holds less than half the cap, so a character that is split at this end is never part of it.
  const slice = pager.slice(bytes.toString(encoding, offset, offset + pager.cap));
  // Base64 is cut between its groups of four characters, so that the pages still join.
  const text = encoding === "utf8" ? slice : slice.slice(0, slice.length - (slice.length % 4));
  const end = offset + Buffer.byteLength(text, encoding);
  if (end < bytes.length) pager.stopAt([end]);
  return { text, offset, encoding: encoding === "base64" ? encoding : undefined };
}

interface MessagesPage {
  response: unknown;
  params: Record<string, unknown>;
  toolCalls: ToolCall[];
  messages: unknown[];
  firstMessageIndex: number | undefined;
}

/** The response, the parameters, the tool calls and the messages fill the pages in that order. */
export async function messagesPage(
  pager: Pager,
  traceId: string,
  { step, request, reply }: ReadStep,
  toolCallList: Section<ToolCall>,
): Promise<MessagesPage> {
  const parsed = "body" in request ? request : undefined;
  const renderingsAt = (path: string, value: unknown): ValueRenderings =>
    valueRenderings(value, { trace_id: traceId, step_id: step.step_id, path }, parsed?.blocks);
  const allParams = Object.entries(parsed?.body ?? {}).filter(
    ([key]) => key !== parsed?.messagesKey && key !== "model",
  );

  const [response] = await pager.list(reply ? [reply.body] : [], (body) => renderingsAt("response", body));
  const params = await pager.list(allParams, ([key, value]) =>
    mapRenderings(renderingsAt(key, value), (shown): [string, unknown] => [clip(key, 200), shown]),
  );
  const toolCalls = await pager.section(toolCallList);
  let firstOffered: number | undefined;
  const messages = await pager.list(parsed ? messagesOf(parsed) : [], (message, index) => {
    firstOffered ??= index;
    return renderingsAt(messagePath(parsed!, index), message);
  });
  const firstMessageIndex = messages.length > 0 ? firstOffered : undefined;
  return { response, params: Object.fromEntries(params), toolCalls, messages, firstMessageIndex };
}

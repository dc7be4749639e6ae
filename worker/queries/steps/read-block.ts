import * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { asText } from "../../formats/json.ts";
import { type Block, BLOCK_KINDS, type ParsedRequest, ROLES } from "../../formats/types.ts";
import { StepReader } from "../../reading/step-reader.ts";
import type { ToolCallHeader } from "../../store/entries.ts";
import { toolCallsById } from "../../store/events.ts";
import type { NumberedStep } from "../../store/steps.ts";
import type { Store } from "../../store/store.ts";
import type { TraceRow } from "../../store/traces.ts";
import { characterStart, clip, formatNumber, quote } from "../../text.ts";
import { blocksUnder } from "../paging/stubs.ts";
import { choice, integer, pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { captured, count, own, resultFields, resultHead } from "../support/results.ts";
import { argument, field, type Phrase, phrase, tool, withNextStep } from "../../phrase.ts";

const TOOL_FIELDS = { tool_call: "result_as_returned", tool_args: "args_raw", tool_error: "error" } as const;

interface Found {
  path: string;
  value: unknown;
  block?: Block;
}

const OUTLINE = tool("get_step_context", "outline");

const missing = (fact: string, advice: Phrase): ServiceError =>
  new ServiceError("not_found", withNextStep(fact, advice));

async function findInToolCall(
  store: Store,
  trace: TraceRow,
  reader: StepReader,
  path: string,
): Promise<Found | undefined> {
  const [, kind, id = ""] = /^(tool_call|tool_args|tool_error):(.*)$/s.exec(path) ?? [];
  if (!kind) return undefined;
  const [row] = await toolCallsById(store, trace, [id]);
  if (!row)
    throw missing(
      `There is no recorded tool call ${quote(id)}.`,
      phrase`Use an id from ${tool("get_step_context")}'s ${field("tool_calls")}.`,
    );
  const { header } = await reader.content.packs.read<ToolCallHeader>(row);
  return { path, value: header[TOOL_FIELDS[kind as keyof typeof TOOL_FIELDS]] };
}

function valueAt(body: object, path: string): unknown {
  const child = (value: unknown, key: string): unknown =>
    typeof value === "object" && value !== null && Object.hasOwn(value, key)
      ? (value as Record<string, unknown>)[key]
      : undefined;
  return child(body, path) ?? (path.match(/[^.[\]]+/g) ?? [path]).reduce(child, body);
}

function findInRequest(
  { body, blocks }: ParsedRequest,
  path: string | undefined,
  index: number | undefined,
  asJson: boolean,
): Found {
  if (path === undefined) {
    const block = blocks[index ?? -1];
    if (block) return { path: block.path, block, value: asJson ? valueAt(body, block.path) : block.text };
    throw missing(
      `There is no block ${index}. This step has ${formatNumber(blocks.length)}, counted from 0.`,
      phrase`${OUTLINE} lists them.`,
    );
  }
  const under = blocksUnder(blocks, path);
  const block = under.length === 1 ? under[0] : undefined;
  const value = block && !asJson ? block.text : valueAt(body, path);
  if (value === undefined)
    throw missing(`The request has nothing at ${quote(path)}.`, phrase`${OUTLINE} lists the paths.`);
  return { path, block, value };
}

async function findInStep(reader: StepReader, step: NumberedStep, args: z.output<typeof input>): Promise<Found> {
  const { path } = args;
  if (path === "step_metadata") return { path, value: (await reader.content.requestHeader(step)).metadata ?? {} };
  if (path === "response" || path === "error") {
    const { reply, ending } = await reader.response(step);
    const value = path === "response" ? reply?.body : (reply?.error?.message ?? ending?.error);
    if (value === undefined)
      throw missing(`This step has no ${path}.`, phrase`${tool("get_step_context")} says how it ended.`);
    return { path, value };
  }
  const request = await reader.request(step);
  if ("reason" in request)
    throw missing(
      `This step has no blocks, because ${request.reason}.`,
      phrase`Use ${tool("get_step_context", "raw")}.`,
    );
  return findInRequest(request, path, args.block_index, args.format === "json");
}

const input = z.object({
  ...stepArguments,
  path: z
    .string()
    .trim()
    .optional()
    .describe('As in "messages[3]", "system", "response", or "tool_call:ID" for what a tool returned.'),
  block_index: integer(0).optional().describe("Instead of path, from the outline."),
  format: choice(["text", "json"]).optional().describe("json gives the provider's own JSON. Default text."),
  offset: integer(0).optional().describe("In characters. Default 0."),
  ...pageArguments,
});

export const readBlockQuery = defineQuery({
  name: "read_block",
  title: "Read a block",
  description: [
    "The whole text of one block, message, parameter, response or tool result, in slices.",
    "Use the paths that outlines, stubs and findings give.",
    'Example: {"trace_id":"chat-42","step_index":3,"path":"messages[5]"}',
  ],
  route: "/traces/:trace_id/steps/:step_index/block",
  pagedLists: [],
  input,
  output: z.object({
    ...resultFields,
    path: own,
    role: z.enum(ROLES).optional(),
    kind: z.enum(BLOCK_KINDS).optional(),
    text: captured,
    offset: count,
    total_chars: count,
    next_offset: count.nullable(),
    next_cursor: own.nullable(),
  }),

  async run(context, args) {
    if ((args.path === undefined) === (args.block_index === undefined)) {
      throw new ServiceError(
        "invalid_argument",
        withNextStep(
          phrase`Give one of ${argument("path")} and ${argument("block_index")}.`,
          phrase`${OUTLINE} lists both.`,
        ),
      );
    }
    const locate = new Locator(context, args);
    const trace = await locate.trace(args.trace_id);
    const reader = new StepReader(context.store, trace);
    const { path, value, block } =
      (await findInToolCall(context.store, trace, reader, args.path ?? "")) ??
      (await findInStep(reader, await locate.step(trace, args.step_index, args.step_id), args));
    const whole = asText(value);
    const pager = locate.pager("read_block", path, args.format ?? "text");
    const asked = pager.start[0] ?? args.offset ?? 0;
    if (asked > whole.length) {
      throw new ServiceError(
        "invalid_argument",
        phrase`${argument("offset")} is past the end. The text has ${formatNumber(whole.length)} characters.`,
      );
    }

    const offset = characterStart(whole, asked);
    const frame = pager.frame({
      ...resultHead(undefined),
      path: clip(path, 300),
      role: block?.role,
      kind: block?.kind,
      text: "",
      offset,
      total_chars: whole.length,
      next_offset: Math.max(whole.length, 1000),
    });
    const text = pager.slice(whole.slice(offset));
    const end = offset + text.length;
    if (end < whole.length) pager.stopAt([end]);
    return { ...frame, text, next_offset: end < whole.length ? end : null, next_cursor: pager.cursor };
  },
});

import * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { asText } from "../../formats/json.ts";
import { BLOCK_KINDS, ROLES } from "../../formats/types.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { formatNumber } from "../../numbers.ts";
import { characterStart, clip } from "../../text.ts";
import { choice, integer, pageArguments, stepArguments } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { capturedText, count, resultFields, resultHead, serviceText } from "../support/results.ts";
import { findInStep, findInToolCall, OUTLINE } from "./find-value.ts";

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
    path: serviceText,
    role: z.enum(ROLES).optional(),
    kind: z.enum(BLOCK_KINDS).optional(),
    text: capturedText,
    offset: count,
    total_chars: count,
    next_offset: count.nullable(),
    next_cursor: serviceText.nullable(),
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
    const fixed = pager.reserve({
      ...resultHead(undefined),
      path: clip(path, 300),
      role: block?.role,
      kind: block?.kind,
      text: "",
      offset,
      total_chars: whole.length,
      // This reserves room for the longest that it can be: the text's end, or null, which is as long as 1000.
      next_offset: Math.max(whole.length, 1000),
    });
    const text = pager.slice(whole.slice(offset));
    const end = offset + text.length;
    if (end < whole.length) pager.stopAt([end]);
    return { ...fixed, text, next_offset: end < whole.length ? end : null, next_cursor: pager.cursor };
  },
});

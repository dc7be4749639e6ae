import * as z from "zod";
import { fingerprint, readSnapshot } from "../../../sdk/src/core/snapshot/normalize.ts";
import { itemForms } from "../paging/stubs.ts";
import { pageArguments, text } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { captured, count, own, resultFields, resultHead } from "../support/results.ts";
import { callForms, callSchema, shortened } from "./call-items.ts";
import { inline, readSource, withSnapshots } from "./source.ts";

const anything = z.unknown().meta({ type: "string" }).optional();

export const normalizeTraceQuery = defineQuery({
  name: "normalize_trace",
  title: "Normalise a trace",
  description: [
    "A run's tool calls as a snapshot in agentsnap's format, with its hash. Takes an inline or a stored trace.",
  ],
  route: "/snapshots/normalize",
  takesBody: true,
  command: "snapshot normalize",
  pagedLists: ["normalized.tools"],
  input: z.object({
    trace: inline.optional().describe("{tools: [{name, args}]}, or just that array."),
    trace_id: text.optional().describe("A stored trace, instead."),
    input: anything,
    model: text.optional(),
    output: anything,
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    hash: captured,
    tool_count: count,
    normalized: z.object({
      version: count,
      model: z.unknown(),
      input: z.unknown(),
      output: z.unknown(),
      error: z.unknown(),
      fingerprint: z.unknown(),
      tools: z.array(callSchema),
    }),
    truncated: z.boolean(),
    next_cursor: own.nullable(),
  }),

  async run(context, args) {
    const locate = new Locator(context, args);
    const { value, stored } = await readSource(context, locate, [args.trace, args.trace_id], ["trace", "trace_id"]);
    const snapshot = withSnapshots(() => readSnapshot(value, "trace", args));
    const hash = fingerprint(snapshot);
    const pager = locate.pager("normalize_trace", hash);
    const fields = ["model", "input", "output", "error", "fingerprint"] as const;
    const frames = itemForms(
      fields.map((field) => shortened(snapshot[field])),
      ([model, input, output, error, where]) => ({
        ...resultHead(undefined, stored?.doubts),
        hash,
        tool_count: snapshot.tools.length,
        normalized: { version: 1, model, input, output, error, fingerprint: where, tools: [] },
        truncated: false,
      }),
    ).map((form) => form());
    const frame = pager.frame(...frames);
    const tools = await pager.list(snapshot.tools, (call, at) => callForms(call, stored?.steps[at]));
    const truncated = pager.isPartial || fields.some((field) => frame.normalized[field] !== snapshot[field]);
    return { ...frame, normalized: { ...frame.normalized, tools }, truncated, next_cursor: pager.cursor };
  },
});

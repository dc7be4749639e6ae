import * as z from "zod";
import { fingerprint, readSnapshot } from "../../../sdk/src/core/snapshot/normalize.ts";
import { combineRenderings } from "../paging/renderings.ts";
import { pageArguments, text } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { capturedText, count, resultFields, resultHead, serviceText } from "../support/results.ts";
import { callRenderings, callSchema, shortened } from "./call-items.ts";
import { inline, readSource, withSnapshots } from "./source.ts";

/** Any JSON value. It is advertised as a string, because some model APIs refuse an argument with no type. */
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
    hash: capturedText,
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
    next_cursor: serviceText.nullable(),
  }),

  async run(context, args) {
    const locate = new Locator(context, args);
    const { value, stored } = await readSource(context, locate, {
      name: "trace",
      inline: args.trace,
      id: args.trace_id,
    });
    const snapshot = withSnapshots(() => readSnapshot(value, "trace", args));
    const hash = fingerprint(snapshot);
    const pager = locate.pager("normalize_trace", hash);
    const values = {
      model: shortened(snapshot.model),
      input: shortened(snapshot.input),
      output: shortened(snapshot.output),
      error: shortened(snapshot.error),
      fingerprint: shortened(snapshot.fingerprint),
    };
    const candidates = combineRenderings(values, (shown) => ({
      ...resultHead(undefined, stored?.whyIncomplete),
      hash,
      tool_count: snapshot.tools.length,
      normalized: { version: 1, ...shown, tools: [] },
      truncated: false,
    })).map((render) => render());
    const fixed = pager.reserve(...candidates);
    const tools = await pager.list(snapshot.tools, (call, at) => callRenderings(call, stored?.steps[at]));
    const names = Object.keys(values) as (keyof typeof values)[];
    const truncated = pager.isPartial || names.some((name) => fixed.normalized[name] !== snapshot[name]);
    return { ...fixed, normalized: { ...fixed.normalized, tools }, truncated, next_cursor: pager.cursor };
  },
});

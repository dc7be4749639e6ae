// What one part of a trace's HTML file holds. The trace's own view is first, and then each step with its exact bytes.
import type * as z from "zod";
import { ServiceError } from "../../errors.ts";
import type { JsonObject } from "../../formats/json.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { LIMITS } from "../../limits.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import { demand } from "../../roles.ts";
import { checkOf, invalidCursor, readCursor, writeCursor } from "../paging/cursor.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { runQuery } from "../support/run-query.ts";
import { getTraceQuery } from "../traces/get-trace.ts";
import { type StepView, StepViewer } from "../views/view-step.ts";
import { type TraceView, viewTraceQuery } from "../views/view-trace.ts";
import { StepExporter } from "./export-records.ts";
import type { exportArguments } from "./export-trace.ts";

export type Outline = z.output<typeof getTraceQuery.output>;

/** Writes each piece of the file. */
export interface FileWriter {
  start(outline: Outline, view: TraceView): Promise<string>;
  step(view: StepView, bytes: JsonObject): Promise<string>;
  end: string;
}

const BODY_FIELD = /^(request|response)(_base64|_delta)?$/;

async function wholeOutline(context: QueryContext, trace_id: string): Promise<Outline> {
  const read = (cursor?: string): Promise<Outline> =>
    runQuery(getTraceQuery, context, { trace_id, cursor, max_bytes: LIMITS.largestResultBytes });
  const outline = await read();
  for (let cursor = outline.next_cursor; cursor !== null;) {
    const page = await read(cursor);
    outline.steps.push(...page.steps);
    cursor = page.next_cursor;
  }
  return outline;
}

export async function filePart(
  context: QueryContext,
  args: z.output<typeof exportArguments>,
  write: FileWriter,
): Promise<{ text: string; cursor: string | null }> {
  const { store, budget } = context;
  demand(context.role, "read captured text");
  const analysis = await currentAnalysis(store, await new Locator(context, args).trace(args.trace_id), budget);
  const { trace, summaries } = analysis;
  const scope = ["html", trace.prefix];
  const from = readCursor(args.cursor);
  if (from && from.check !== checkOf(scope, from.position)) throw invalidCursor("is not of this trace's export");
  // Steps that arrive after the start are left out, since the list of steps is already written.
  const [first, count = trace.step_count] = from?.position ?? [];
  const cursorAt = (position: number[], steps: [number, string][]): string =>
    writeCursor(scope, { traces: [trace.trace_id], steps }, position);
  if (analysis.pending) return { text: "", cursor: args.cursor ?? cursorAt([], []) };
  const last = from?.steps[0];
  if (last && summaries[last[0]]?.id !== last[1])
    throw new ServiceError("conflict", "A late step renumbered the trace during its export. Export it again.");

  const { trace_id } = trace;
  let text = "";
  if (first === undefined)
    text = await write.start(
      await wholeOutline(context, trace_id),
      await runQuery(viewTraceQuery, context, { trace_id }),
    );
  const viewer = new StepViewer(store, analysis);
  const exporter = new StepExporter(viewer.reader.content, budget);
  let next = first ?? 0;
  for await (const step of walkSteps(store, trace, viewer.reader, next, count)) {
    if (text !== "" && (text.length > (args.max_bytes ?? LIMITS.largestResultBytes) || budget.isSpent(store)))
      return { text, cursor: cursorAt([next, count], [[count - 1, summaries[count - 1]!.id]]) };
    const bodies = Object.entries(await exporter.record(step)).filter(([field]) => BODY_FIELD.test(field));
    text += await write.step({ ...(await viewer.describe(step)), step_count: count }, Object.fromEntries(bodies));
    budget.spend(3 * (step.size ?? 0));
    next++;
  }
  return { text: text + write.end, cursor: null };
}

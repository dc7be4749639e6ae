// What one part of a trace's HTML file holds. The trace's own view is first, and then each step with its exact bytes.
import type * as z from "zod";
import { ServiceError } from "../../errors.ts";
import type { JsonObject } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import { demand } from "../../roles.ts";
import { belongsTo, invalidCursor, readCursor, writeCursor } from "../paging/cursor.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { runQuery } from "../support/run-query.ts";
import { getTraceQuery, type Outline } from "../traces/get-trace.ts";
import { type StepView, StepViewer } from "../views/step-viewer.ts";
import { type TraceView, traceViewOf } from "../views/view-trace.ts";
import { StepExporter } from "./export-records.ts";
import type { exportArguments } from "./export-trace.ts";

/** Writes each piece of the file. */
export interface FileWriter {
  start(outline: Outline, view: TraceView): Promise<string>;
  step(view: StepView, bytes: JsonObject): Promise<string>;
  end: string;
}

/** Describing a step is charged to the work budget as this many times analysing it. */
const WORK_PER_BYTE = 3;

const BODY_FIELD = /^(request|response)(_base64|_delta)?$/;

async function wholeOutline(context: QueryContext, trace_id: string): Promise<Outline> {
  const read = (cursor?: string): Promise<Outline> =>
    runQuery(getTraceQuery, context, { trace_id, cursor, max_bytes: LIMITS.largestResultBytes });
  const outline = await read();
  let cursor = outline.next_cursor;
  while (cursor !== null) {
    const page = await read(cursor);
    outline.feedback.push(...page.feedback);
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
  const analysis = await new Locator(context, args).analysis(args.trace_id);
  const { trace, summaries } = analysis;
  const traceId = trace.trace_id;
  const scope = ["html", trace.prefix];
  const from = readCursor(args.cursor);
  if (from && !belongsTo(from, scope)) throw invalidCursor("is not of this trace's export");
  if (analysis.pending) return { text: "", cursor: args.cursor ?? writeCursor(scope, { traceId, steps: [] }, []) };

  // Steps that arrive after the start are left out, since the list of steps is already written. A cursor also holds the
  // last step of that list, which shows whether one has arrived in the middle.
  const [resumeAt, stepCount = trace.step_count] = from?.position ?? [];
  const lastListed = from?.steps[0];
  if (lastListed && summaries[lastListed.index]?.id !== lastListed.id)
    throw new ServiceError("conflict", "A late step renumbered the trace during its export. Export it again.");
  const cursorAt = (index: number): string => {
    const last = { index: stepCount - 1, id: summaries[stepCount - 1]!.id };
    return writeCursor(scope, { traceId, steps: [last] }, [index, stepCount]);
  };

  let text =
    resumeAt === undefined ? await write.start(await wholeOutline(context, traceId), traceViewOf(analysis)) : "";
  const viewer = new StepViewer(store, analysis);
  const exporter = new StepExporter(viewer.reader.content, budget);
  let index = resumeAt ?? 0;
  for await (const step of walkSteps(store, trace, viewer.reader, index, stepCount)) {
    const isFull = text.length > (args.max_bytes ?? LIMITS.largestResultBytes) || budget.isSpent(store);
    // A part is never empty, so that asking again always gets further.
    if (isFull && text !== "") return { text, cursor: cursorAt(index) };
    const bodies = Object.entries(await exporter.record(step)).filter(([name]) => BODY_FIELD.test(name));
    const view = await viewer.forFile(step);
    text += await write.step({ ...view, step_count: stepCount }, Object.fromEntries(bodies));
    store.memory.need("exportText", text.length);
    budget.spend(WORK_PER_BYTE * (step.size ?? 0));
    index++;
  }
  return { text: text + write.end, cursor: null };
}

// One part of a trace's export. Parts join into one file, and each can be imported by itself, in order.
import * as z from "zod";
import { EXPORT_FORMAT, LINE_TYPES } from "../../formats/export-lines.ts";
import type { JsonObject } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { demand } from "../../roles.ts";
import { SCHEMA_VERSION } from "../../schema-version.ts";
import { TraceContent } from "../../store/content.ts";
import { eventsOf } from "../../store/events.ts";
import { packsOf, stepById, stepsAfter, stepsFrom } from "../../store/steps.ts";
import type { TraceRow } from "../../store/traces.ts";
import { byteLength } from "../../text.ts";
import { belongsTo, invalidCursor, readCursor, writeCursor } from "../paging/cursor.ts";
import { choice, pageArguments, traceId } from "../support/arguments.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { eventRecord, StepExporter } from "./export-records.ts";

/** Leaves room in one post for the first line and the last. */
const PART_BYTES = LIMITS.postBytes - 16_384;
const AT_A_TIME = 128;

export const exportArguments = z.object({
  trace_id: traceId,
  format: choice(["jsonl", "html"]).optional().describe("Default jsonl."),
  ...pageArguments,
});

interface Position {
  /**
   * The trace's count of packs when the export began. What arrives later is left out, so that the parts agree: a base
   * is never stored later than its delta.
   */
  packs: number;
  lastStep: string | undefined;
  events: number;
}

/** Each record after `from`, with the position that follows it. */
async function* recordsOf(
  { store, budget }: QueryContext,
  trace: TraceRow,
  from: Position,
): AsyncGenerator<{ type: string; record: JsonObject; next: Position }> {
  const content = new TraceContent(store, trace);
  const exporter = new StepExporter(content, budget);
  let at = from;

  const last = from.lastStep === undefined ? undefined : await stepById(store, trace, from.lastStep);
  let steps = await (last ? stepsAfter(store, trace, last, AT_A_TIME) : stepsFrom(store, trace, 0, AT_A_TIME));
  while (steps.length > 0) {
    content.remember(steps);
    await content.packs.prefetch(packsOf(steps));
    for (const step of steps.filter(({ request_pack }) => request_pack < from.packs)) {
      at = { ...at, lastStep: step.step_id };
      yield { type: LINE_TYPES.steps, record: await exporter.record(step), next: at };
    }
    steps = await stepsAfter(store, trace, steps.at(-1)!, AT_A_TIME);
  }

  const events = (await eventsOf(store, trace)).filter(({ pack }) => pack < from.packs);
  while (at.events < events.length) {
    const some = events.slice(at.events, at.events + AT_A_TIME);
    await content.packs.prefetch(some.map(({ pack }) => pack));
    for (const event of some) {
      at = { ...at, events: at.events + 1 };
      yield { type: event.kind, record: await eventRecord(content, event), next: at };
    }
  }
}

export async function exportTrace(
  context: QueryContext,
  args: z.output<typeof exportArguments>,
): Promise<{ text: string; cursor: string | null }> {
  demand(context.role, "read captured text");

  const trace = await new Locator(context, { cursor: args.cursor }).trace(args.trace_id);
  const { trace_id } = trace;
  const scopeOf = (lastStep: string | undefined): unknown[] => ["export", trace.prefix, lastStep];

  const from = readCursor(args.cursor);
  const [packs = trace.pack_count, events = 0] = from?.position ?? [];
  let at: Position = { packs, events, lastStep: from?.steps[0]?.id };
  if (from && !belongsTo(from, scopeOf(at.lastStep))) throw invalidCursor("is not of this trace's export");

  const lines: string[] = [];
  const mostBytes = Math.min(args.max_bytes ?? PART_BYTES, PART_BYTES);
  let bytes = 0;
  let cursor: string | null = null;
  for await (const { type, record, next } of recordsOf(context, trace, at)) {
    const line = JSON.stringify({ type, trace_id, ...record });
    bytes += byteLength(line) + 1;
    // A part has at least one record, so that asking again always gets further.
    if (lines.length > 0 && (bytes > mostBytes || context.budget.isSpent(context.store))) {
      // The step is found again by its id alone, so its index does not matter.
      const steps = at.lastStep === undefined ? [] : [{ index: 0, id: at.lastStep }];
      cursor = writeCursor(scopeOf(at.lastStep), { traceId: trace_id, steps }, [at.packs, at.events]);
      break;
    }
    context.store.memory.need("exportText", bytes);
    lines.push(line);
    at = next;
  }

  const header = {
    type: "header",
    format: EXPORT_FORMAT,
    schema_version: SCHEMA_VERSION,
    trace_id,
    cursor: args.cursor,
  };
  const end = { type: "end", records: lines.length, next_cursor: cursor };
  return { text: [JSON.stringify(header), ...lines, JSON.stringify(end), ""].join("\n"), cursor };
}

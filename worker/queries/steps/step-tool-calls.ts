// The tool calls around one step: those whose results it received, and those that followed its reply.
import * as z from "zod";
import type { ContextBlock } from "../../analysis/context/context.ts";
import { advancesConversation } from "../../analysis/lineage/relation.ts";
import { type Link, LINK_VERDICTS, type StepSummary } from "../../analysis/summary/step-summary.ts";
import { parseJson } from "../../formats/json.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import type { StepReader } from "../../reading/step-reader.ts";
import type { ToolCallHeader } from "../../store/entries.ts";
import { type EventRow, toolCallsById, toolCallsDuring } from "../../store/events.ts";
import type { Store } from "../../store/store.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import type { Forms, Section } from "../paging/pager.ts";
import { itemForms, valueForms } from "../paging/stubs.ts";
import { captured, count, own } from "../support/results.ts";

/** How many steps after a reply its tools' results are looked for. */
export const FOLLOWING_STEPS = 32;

export const toolCallSchema = z.object({
  phase: z.enum(["received", "requested"]).describe("Whether the result entered this step, or the call followed it."),
  id: own.optional().describe("Absent if the tool's own run was not recorded."),
  tool_call_id: captured.optional(),
  tool_name: captured.optional(),
  args_raw: z.unknown().optional(),
  result_as_returned: z.unknown().optional(),
  result_as_inserted: z.unknown().optional(),
  result_omitted: captured.optional(),
  comparison: z.enum([...LINK_VERDICTS, "not_recorded", "not_inserted"]),
  inserted_at_step: count.optional(),
  inserted_path: own.optional(),
  error: z.unknown().optional(),
  started_at: own.optional(),
  ended_at: own.optional(),
});
type ToolCall = z.output<typeof toolCallSchema>;

interface Entry {
  phase: ToolCall["phase"];
  link?: Link;
  row?: EventRow;
  inserted?: { step: number; block: number };
}

function entriesAt(summary: StepSummary, step: number, phase: Entry["phase"]): Entry[] {
  const links = summary.links ?? [];
  const unrecorded = (summary.results ?? []).filter((block) => !links.some((link) => link.block === block));
  return [
    ...links.map((link) => ({ phase, link, inserted: { step, block: link.block } })),
    ...unrecorded.map((block) => ({ phase, inserted: { step, block } })),
  ].sort((a, b) => a.inserted.block - b.inserted.block);
}

async function listEntries(store: Store, { trace, summaries }: Analysis, index: number): Promise<Entry[]> {
  const summary = summaries[index]!;
  const later = summaries.slice(index + 1, index + 1 + FOLLOWING_STEPS);
  const child = later.findIndex((step) => step.parent === index && advancesConversation(step));
  const entries = [
    ...entriesAt(summary, index, "received"),
    ...(child < 0 ? [] : entriesAt(later[child]!, index + 1 + child, "requested")),
  ];
  if (trace.event_count === 0) return entries;

  const rows = await toolCallsById(
    store,
    trace,
    entries.flatMap(({ link }) => link?.record ?? []),
  );
  for (const entry of entries) entry.row = rows.find((row) => row.id === entry.link?.record);
  const linked = new Set(
    [summaries[index - 1], summary, ...later].flatMap((each) => each?.links?.map((link) => link.record) ?? []),
  );
  // A call without a time, or from before the first step, is listed where a reader will look for it.
  const during = await toolCallsDuring(store, trace, index === 0 ? 0 : summary.at, later[0]?.at);
  const untimedClaims = during.some((row) => row.started_at === null) && summaries.flatMap((each) => each.links ?? []);
  for (const link of untimedClaims || []) linked.add(link.record);
  return [
    ...entries,
    ...during.filter((row) => !linked.has(row.id)).map((row): Entry => ({ phase: "requested", row })),
  ];
}

export async function toolCallSection(
  store: Store,
  reader: StepReader,
  analysis: Analysis,
  index: number,
): Promise<Section<ToolCall>> {
  const { trace, summaries } = analysis;
  const entries = await listEntries(store, analysis, index);

  async function forms(at: number): Promise<Forms<ToolCall>> {
    const { phase, link, row, inserted } = entries[at]!;
    const call = row && (await reader.content.packs.read<ToolCallHeader>(row)).header;
    const stepId = summaries[inserted?.step ?? index]!.id;
    const blocks = (inserted && (await reader.contextById(stepId))?.blocks) ?? [];
    const block: ContextBlock | undefined = blocks[inserted?.block ?? -1];
    const asked = blocks[block?.call ?? -1];
    const value = (shown: unknown, path: string | undefined): Forms<unknown> =>
      valueForms(shown, { trace_id: trace.trace_id, step_id: stepId, path: path ?? "" });
    const name = call?.tool_name ?? block?.name;
    const callId = call?.tool_call_id ?? block?.callId;
    return itemForms(
      [
        call
          ? value(call.args_raw, `tool_args:${row.id}`)
          : value(asked && (parseJson(asked.text) ?? asked.text), asked?.path),
        value(call?.result_as_returned, `tool_call:${row?.id}`),
        value(block?.text, block?.path),
        value(call?.error, `tool_error:${row?.id}`),
      ],
      ([args_raw, result_as_returned, result_as_inserted, error]) => ({
        phase,
        id: row?.id,
        tool_call_id: callId && clip(callId, 200),
        tool_name: name && clip(name, 200),
        args_raw,
        result_as_returned,
        result_as_inserted,
        result_omitted: call?.omitted?.reason,
        comparison: link?.verdict ?? (row ? "not_inserted" : "not_recorded"),
        inserted_at_step: inserted?.step,
        inserted_path: block?.path,
        error,
        started_at: row?.started_at == null ? undefined : isoTime(row.started_at),
        ended_at: call?.ended_at === undefined ? undefined : isoTime(call.ended_at),
      }),
    );
  }
  return { length: entries.length, forms };
}

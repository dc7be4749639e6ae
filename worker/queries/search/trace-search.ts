// Follows a text through the steps and tool results of one trace.
import * as z from "zod";
import type { ContextBlock } from "../../analysis/context/context.ts";
import { advancesConversation, extendsHeldHistory } from "../../analysis/lineage/relation.ts";
import { firstDeliveries, type StepSummary } from "../../analysis/summary/step-summary.ts";
import type { TextSearch } from "../../analysis/text/text-search.ts";
import { asText } from "../../formats/json.ts";
import { BLOCK_KINDS, ROLES } from "../../formats/types.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import type { ToolCallHeader } from "../../store/entries.ts";
import { type EventRow, eventsOf } from "../../store/events.ts";
import type { StepRow } from "../../store/steps.ts";
import { clip } from "../../text.ts";
import type { QueryContext } from "../support/query-context.ts";
import { captured, count, own } from "../support/results.ts";

const LISTED_RESULTS = 5;

const placeSchema = z.object({
  step_index: count,
  step_id: own,
  path: own.optional().describe("Absent in history that the provider holds, or in a request with no blocks."),
  role: z.enum(ROLES).optional(),
  kind: z.enum(BLOCK_KINDS).optional(),
  offset: count.optional(),
  snippet: captured.optional(),
});
type Place = z.output<typeof placeSchema>;

export const matchSchema = z.object({
  trace_id: own,
  first_seen: placeSchema.nullable(),
  last_seen: placeSchema.nullable(),
  steps_seen: count,
  lost_at_step: count.optional().describe("The step that continues last_seen without the text."),
  first_said: placeSchema.optional().describe("The first reply that holds it."),
  returned_by: z.array(
    z.object({ tool: captured, tool_call: own, step_index: count, reached_model: z.boolean(), snippet: captured }),
  ),
  more_results: count.optional(),
  searched_steps: z.array(count).optional().describe("From and to, if not all."),
});
export type Match = z.output<typeof matchSchema>;

/** Each recorded tool call, under the step that carried its result or should have. */
async function callsByStep({ store }: QueryContext, { trace, summaries }: Analysis): Promise<Map<number, EventRow[]>> {
  const carriers = firstDeliveries(summaries);
  let next = 0;
  return Map.groupBy(await eventsOf(store, trace, "tool_call"), ({ id, started_at: time }) => {
    while (next < summaries.length && summaries[next]!.at < (time ?? 0)) next++;
    return carriers.get(id) ?? next;
  });
}

class Finder {
  readonly #needle: TextSearch;
  readonly #reader: StepReader;
  readonly #hits = new Map<string, ReturnType<TextSearch["find"]>>();

  constructor(needle: TextSearch, reader: StepReader) {
    this.#needle = needle;
    this.#reader = reader;
  }

  /** In the request and in the reply. `held` is whether the request has it where the provider would keep it. */
  async inStep(step: StepRow): Promise<{ seen?: Partial<Place>; said?: Partial<Place>; held: boolean }> {
    const { context, replyBlocks } = await this.#reader.input(step);
    const said = this.#inBlocks(replyBlocks);
    if (!context) return { said, seen: await this.#inBytes(step), held: false };
    const seen = this.#inBlocks(context.blocks);
    return {
      said,
      seen,
      held: Boolean(said ?? (seen && this.#inBlocks(context.blocks.filter((block) => block.message !== undefined)))),
    };
  }

  #inBlocks(blocks: ContextBlock[]): Partial<Place> | undefined {
    for (const { key, text, path, role, kind } of blocks) {
      if (!this.#hits.has(key)) this.#hits.set(key, this.#needle.find(text));
      if (this.#hits.get(key)) return { path, role, kind, ...this.#hits.get(key) };
    }
    return undefined;
  }

  async #inBytes(step: StepRow): Promise<Partial<Place> | undefined> {
    return step.depth === null
      ? undefined
      : this.#needle.find(new TextDecoder().decode(await this.#reader.content.request(step)));
  }
}

/** Searches from step `from` on, while the budget lasts. `next` is the first step that it did not get to. */
export async function searchTrace(
  context: QueryContext,
  analysis: Analysis,
  needle: TextSearch,
  from: number,
): Promise<{ match: Match | undefined; next: number | undefined }> {
  const { store, budget } = context;
  const { trace, summaries } = analysis;
  const reader = new StepReader(store, trace);
  const finder = new Finder(needle, reader);
  const calls = await callsByStep(context, analysis);
  const [seen, held] = [new Map<number, Place>(), new Set<number>()];
  const returned: Omit<Match["returned_by"][number], "reached_model">[] = [];
  let said: Place | undefined;

  async function searchResults(step_index: number): Promise<void> {
    for (const row of calls.get(step_index) ?? []) {
      const {
        result_as_returned: result,
        error,
        tool_name,
      } = (await reader.content.packs.read<ToolCallHeader>(row)).header;
      const hit = needle.find(error ?? asText(result));
      if (hit) returned.push({ tool: clip(tool_name, 100), tool_call: row.id, step_index, snippet: hit.snippet });
    }
  }

  let index = from;
  for await (const step of walkSteps(store, trace, reader, from, summaries.length)) {
    if (index > from && budget.isSpent(store)) break;
    const found = await finder.inStep(step);
    const summary = summaries[index]!;
    const isInherited = extendsHeldHistory(summary) && held.has(summary.parent ?? -1);
    const place = { step_index: index, step_id: step.step_id };
    if (found.seen || isInherited) seen.set(index, { ...place, ...found.seen });
    if (found.held || isInherited) held.add(index);
    said ??= found.said && { ...place, ...found.said };
    await searchResults(index++);
    budget.spend(step.size ?? 0);
  }
  const isDone = index >= summaries.length && !analysis.pending;
  if (isDone) await searchResults(summaries.length);

  const places = [...seen.values()];
  const last = places.at(-1);
  const continues = (step: StepSummary, at: number): boolean =>
    at < index && step.parent === last?.step_index && advancesConversation(step);
  const lost = last ? summaries.findLastIndex(continues) : -1;
  const results = returned
    .map((each) => ({
      ...each,
      reached_model: summaries[each.step_index]?.links?.some(({ record }) => record === each.tool_call)
        ? seen.has(each.step_index)
        : (last?.step_index ?? -1) >= each.step_index,
      step_index: Math.max(0, Math.min(each.step_index, summaries.length - 1)),
    }))
    .sort((a, b) => Number(a.reached_model) - Number(b.reached_model));
  const match = {
    trace_id: trace.trace_id,
    first_seen: places[0] ?? null,
    last_seen: last ?? null,
    steps_seen: places.length,
    lost_at_step: lost < 0 ? undefined : lost,
    first_said: said,
    returned_by: results.slice(0, LISTED_RESULTS),
    more_results: Math.max(0, results.length - LISTED_RESULTS) || undefined,
    searched_steps: from === 0 && isDone ? undefined : [from, index - 1],
  };
  return { match: last || said || results.length > 0 ? match : undefined, next: isDone ? undefined : index };
}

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
import { capturedText, count, countBeyond, serviceText } from "../support/results.ts";

const LISTED_RESULTS = 5;

const placeSchema = z.object({
  step_index: count,
  step_id: serviceText,
  path: serviceText.optional().describe("Absent in history that the provider holds, or in a request with no blocks."),
  role: z.enum(ROLES).optional(),
  kind: z.enum(BLOCK_KINDS).optional(),
  offset: count.optional(),
  snippet: capturedText.optional(),
});
type Place = z.output<typeof placeSchema>;

export const matchSchema = z.object({
  trace_id: serviceText,
  first_seen: placeSchema.nullable(),
  last_seen: placeSchema.nullable(),
  steps_seen: count,
  lost_at_step: count.optional().describe("The step that continues last_seen without the text."),
  first_said: placeSchema.optional().describe("The first reply that holds it."),
  returned_by: z.array(
    z.object({
      tool: capturedText,
      tool_call: serviceText,
      step_index: count,
      reached_model: z.boolean(),
      snippet: capturedText,
    }),
  ),
  more_results: count.optional(),
  searched_steps: z.array(count).optional().describe("From and to, if not all."),
});
export type Match = z.output<typeof matchSchema>;

/** Each recorded tool call, under the step that carried its result or should have. */
async function callsByStep({ store }: QueryContext, { trace, summaries }: Analysis): Promise<Map<number, EventRow[]>> {
  const carriers = firstDeliveries(summaries);
  // The calls come in the order of their times, so the step that follows each only moves forward.
  let following = 0;
  return Map.groupBy(await eventsOf(store, trace, "tool_call"), ({ id, started_at: time }) => {
    while (following < summaries.length && summaries[following]!.at < (time ?? 0)) following++;
    return carriers.get(id) ?? following;
  });
}

type ToolHit = Omit<Match["returned_by"][number], "reached_model">;

/** Gathers the places of a text in one trace. Steps are given in order. */
class TraceSearch {
  readonly #needle: TextSearch;
  readonly #reader: StepReader;
  readonly #summaries: StepSummary[];
  /** By a block's key. Most blocks come again in every later step, and are searched once. */
  readonly #blockHits = new Map<string, ReturnType<TextSearch["find"]>>();
  /** By index, the steps whose input had the text. */
  readonly #seen = new Map<number, Place>();
  /** The steps that have the text in a message or their reply, which a provider would keep as history. */
  readonly #inHistory = new Set<number>();
  readonly #toolHits: ToolHit[] = [];
  #firstReply: Place | undefined;

  constructor(needle: TextSearch, reader: StepReader, summaries: StepSummary[]) {
    this.#needle = needle;
    this.#reader = reader;
    this.#summaries = summaries;
  }

  async addStep(step: StepRow, index: number): Promise<void> {
    const { context, replyBlocks } = await this.#reader.input(step);
    const inReply = this.#inBlocks(replyBlocks);
    const inRequest = context ? this.#inBlocks(context.blocks) : await this.#inBytes(step);
    const messageBlocks = context?.blocks.filter((block) => block.message !== undefined);
    const entersHistory = messageBlocks && (inReply ?? (inRequest && this.#inBlocks(messageBlocks)));
    const summary = this.#summaries[index]!;
    const isInherited = extendsHeldHistory(summary) && this.#inHistory.has(summary.parent ?? -1);

    const place = { step_index: index, step_id: step.step_id };
    if (inRequest || isInherited) this.#seen.set(index, { ...place, ...inRequest });
    if (entersHistory || isInherited) this.#inHistory.add(index);
    if (inReply && !this.#firstReply) this.#firstReply = { ...place, ...inReply };
  }

  /** Searches the results of the recorded tool calls that were meant for the step at `index`. */
  async addToolCalls(rows: EventRow[], index: number): Promise<void> {
    for (const row of rows) {
      const { header: call } = await this.#reader.content.packs.read<ToolCallHeader>(row);
      const hit = this.#needle.find(call.error ?? asText(call.result_as_returned));
      if (!hit) continue;
      this.#toolHits.push({
        tool: clip(call.tool_name, 100),
        tool_call: row.id,
        step_index: index,
        snippet: hit.snippet,
      });
    }
  }

  /** What was found in the steps before `end`, or undefined if the text is nowhere. */
  match(end: number): Omit<Match, "trace_id"> | undefined {
    const places = [...this.#seen.values()];
    const last = places.at(-1);
    if (!last && !this.#firstReply && this.#toolHits.length === 0) return undefined;
    const results = this.#toolHits
      .map((hit) => ({
        ...hit,
        reached_model: this.#hasReachedModel(hit, last),
        // A result that came after the last step is listed at that step.
        step_index: Math.max(0, Math.min(hit.step_index, this.#summaries.length - 1)),
      }))
      .sort((a, b) => Number(a.reached_model) - Number(b.reached_model));
    return {
      first_seen: places[0] ?? null,
      last_seen: last ?? null,
      steps_seen: places.length,
      lost_at_step: last && this.#lastToContinue(last.step_index, end),
      first_said: this.#firstReply,
      returned_by: results.slice(0, LISTED_RESULTS),
      more_results: countBeyond(results.length, LISTED_RESULTS),
    };
  }

  /** If a step is known to have carried the result, that step decides. Otherwise any step from then on will do. */
  #hasReachedModel({ step_index: index, tool_call: id }: ToolHit, lastSeen: Place | undefined): boolean {
    const isCarried = this.#summaries[index]?.links?.some(({ record }) => record === id);
    if (isCarried) return this.#seen.has(index);
    return lastSeen !== undefined && lastSeen.step_index >= index;
  }

  #lastToContinue(parent: number, end: number): number | undefined {
    const index = this.#summaries.findLastIndex(
      (step, at) => at < end && step.parent === parent && advancesConversation(step),
    );
    return index < 0 ? undefined : index;
  }

  #inBlocks(blocks: ContextBlock[]): Partial<Place> | undefined {
    for (const { key, text, path, role, kind } of blocks) {
      if (!this.#blockHits.has(key)) this.#blockHits.set(key, this.#needle.find(text));
      const hit = this.#blockHits.get(key);
      if (hit) return { path, role, kind, ...hit };
    }
    return undefined;
  }

  /** A request that cannot be parsed is searched as plain text, if its bytes were stored. */
  async #inBytes(step: StepRow): Promise<Partial<Place> | undefined> {
    if (step.depth === null) return undefined;
    return this.#needle.find(new TextDecoder().decode(await this.#reader.content.request(step)));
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
  const search = new TraceSearch(needle, reader, summaries);
  const calls = await callsByStep(context, analysis);

  let index = from;
  for await (const step of walkSteps(store, trace, reader, from, summaries.length)) {
    if (index > from && budget.isSpent(store)) break;
    await search.addStep(step, index);
    await search.addToolCalls(calls.get(index) ?? [], index);
    budget.spend(step.size ?? 0);
    index++;
  }
  const isDone = index >= summaries.length && !analysis.pending;
  // These tools ran after the last step.
  if (isDone) await search.addToolCalls(calls.get(summaries.length) ?? [], summaries.length);

  const found = search.match(index);
  const searched_steps = from === 0 && isDone ? undefined : [from, index - 1];
  return {
    match: found && { trace_id: trace.trace_id, ...found, searched_steps },
    next: isDone ? undefined : index,
  };
}

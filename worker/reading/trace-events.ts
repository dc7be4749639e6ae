// Picks, of all a trace's tool calls and gaps, the few that can bear on one step.
import { LRUCache } from "lru-cache";
import type { Context } from "../analysis/context/context.ts";
import type { History } from "../analysis/lineage/history.ts";
import { Comparable } from "../analysis/tools/result-match.ts";
import { CLOCK_SKEW_MS, type ToolRecord } from "../analysis/tools/tool-join.ts";
import type { StepSummary } from "../analysis/summary/step-summary.ts";
import { MAX_TAGGED_TEXTS, Tags } from "../analysis/context/tags.ts";
import { toolFailures } from "../analysis/tools/tool-failures.ts";
import type { GapHeader, TagHeader, ToolCallHeader } from "../store/entries.ts";
import { type EventRow, eventsOf } from "../store/events.ts";
import type { PackReader } from "../store/pack-reader.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { skipDamage } from "./step-reader.ts";

const DUE = 256;
const EARLY = 16;
const LATE = 8;
const UNTIMED = 32;
const LOADED_CHARACTERS = 12 * 2 ** 20;

type Loaded = Omit<ToolRecord, "timing" | "claimed">;

async function readTags(all: EventRow[], packs: PackReader): Promise<Tags> {
  const rows = all.slice(0, MAX_TAGGED_TEXTS);
  await packs.prefetch(rows.map((row) => row.pack));
  const tags: TagHeader[] = [];
  for (const row of rows) tags.push((await packs.read<TagHeader>(row)).header);
  return new Tags(tags);
}

export const loadTags = async (store: Store, trace: TraceRow, packs: PackReader): Promise<Tags> =>
  readTags(await eventsOf(store, trace, "tag"), packs);

export class TraceEvents {
  readonly tags: Tags;
  readonly #packs: PackReader;
  readonly #calls: EventRow[];
  readonly #timed: EventRow[];
  readonly #byCallId: Map<string | null, EventRow[]>;
  readonly #gaps: [from: number, until: number][];
  readonly #loaded = new LRUCache<string, Loaded>({
    maxSize: LOADED_CHARACTERS,
    sizeCalculation: (record) => (record.result?.text.length ?? 0) + 1000,
  });
  #untimed: EventRow[];

  static async load(store: Store, trace: TraceRow, packs: PackReader): Promise<TraceEvents> {
    const {
      tool_call: calls = [],
      gap: gaps = [],
      tag: tagged = [],
    } = Object.groupBy(await eventsOf(store, trace), (row) => row.kind);
    const spans: [number, number][] = [];
    for (const gap of gaps) spans.push([gap.started_at ?? 0, (await packs.read<GapHeader>(gap)).header.ended_at]);
    return new TraceEvents(packs, calls, spans, await readTags(tagged, packs));
  }

  private constructor(packs: PackReader, calls: EventRow[], gaps: [number, number][], tags: Tags) {
    this.tags = tags;
    this.#calls = calls;
    this.#packs = packs;
    this.#timed = calls.filter((row) => row.started_at !== null);
    this.#untimed = calls.filter((row) => row.started_at === null);
    this.#byCallId = Map.groupBy(calls, (row) => row.call_id);
    this.#gaps = gaps;
  }

  /** What is true of the tool calls once every step is analysed. */
  async conclude({ summaries, claimed }: History): Promise<Pick<StepSummary, "toolFailures" | "unseenResults">> {
    const end = summaries.at(-1)?.at ?? 0;
    return {
      toolFailures: await toolFailures(this.#calls, summaries, async (row) => (await this.#load(row)).error),
      unseenResults: this.#calls.filter((row) => !row.failed && !claimed.has(row.id) && (row.started_at ?? 0) < end)
        .length,
    };
  }

  hasGap(from: number, until: number): boolean {
    return this.#gaps.some(([start, end]) => start <= until && end >= from);
  }

  /** The tool calls whose results may enter `context`, which was sent at `at` and continues a step begun at `since`. */
  async toolRecords({ blocks }: Context, since: number, at: number, claimed: Set<string>): Promise<ToolRecord[]> {
    const [first, end] = [this.#countBefore(since), this.#countBefore(at + 1)];
    const start = Math.max(first, end - DUE);
    const results = blocks.filter((block) => block.kind === "tool_result").slice(-DUE);
    const isFree = (row: EventRow): boolean => !claimed.has(row.id);
    const inReach = (row: EventRow): boolean => (row.started_at ?? 0) <= at + CLOCK_SKEW_MS;
    this.#untimed = this.#untimed.filter(isFree);
    const names = new Set(results.slice(-UNTIMED).map((block) => block.name));
    const rows = new Set([
      ...this.#timed.slice(start, end),
      ...results.flatMap(({ callId }) =>
        (this.#byCallId.get(callId ?? "") ?? []).filter((row) => isFree(row) && inReach(row)).slice(0, LATE),
      ),
      ...this.#untimed.slice(0, UNTIMED),
      ...[...names].flatMap((name) => this.#untimed.filter((row) => row.name === name).slice(0, UNTIMED)),
      ...this.#timed.slice(Math.max(0, start - EARLY), start).reverse(),
      ...this.#timed.slice(end, end + LATE).filter(inReach),
    ]);

    await this.#packs.prefetch([...rows].filter((row) => !this.#loaded.has(row.id)).map((row) => row.pack));
    const records: ToolRecord[] = [];
    let room = LOADED_CHARACTERS;
    for (const row of rows) {
      if (room <= 0) break;
      const record = await this.#load(row);
      room -= record.result?.text.length ?? 0;
      const time = row.started_at;
      const timing = time === null ? "untimed" : time < since ? "early" : time > at ? "late" : "due";
      records.push({ ...record, timing, claimed: !isFree(row) });
    }
    return records;
  }

  #countBefore(time: number): number {
    let [low, high] = [0, this.#timed.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#timed[middle]!.started_at! < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  async #load(row: EventRow): Promise<Loaded> {
    const held = this.#loaded.get(row.id);
    if (held) return held;
    const entry = await this.#packs.read<ToolCallHeader>(row).catch(skipDamage);
    const call = entry?.header;
    const hasResult = call?.result_as_returned !== undefined && call.error === undefined && !call.omitted;
    const record = {
      id: row.id,
      name: row.name ?? "",
      callId: call?.tool_call_id,
      agent: call?.agent_name,
      args: call?.args_raw,
      result: hasResult ? new Comparable(call.result_as_returned) : undefined,
      error: call?.error,
      redacted: call?.fidelity === "redacted",
    };
    this.#loaded.set(row.id, record);
    return record;
  }
}

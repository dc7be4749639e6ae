// A trace's recorded tool calls. There can be 50,000, so each step is compared with only the few that can bear on it.
import { LRUCache } from "lru-cache";
import type { Context } from "../context/context.ts";
import { Comparable } from "./result-match.ts";
import { CLOCK_SKEW_MS, type ToolRecord } from "./tool-join.ts";

/** What is known of a recorded tool call without reading its content. */
export interface ToolCallRow {
  id: string;
  name: string | null;
  call_id: string | null;
  /** Null if the sender gave no time. */
  started_at: number | null;
  /** A hash of its arguments. */
  args: string | null;
  failed: 0 | 1;
}

export interface ToolCallContent {
  tool_call_id?: string;
  agent_name?: string;
  ended_at?: number;
  args_raw?: unknown;
  result_as_returned?: unknown;
  /** Set if the result was too large to send. */
  omitted?: object;
  error?: string;
  fidelity?: string;
}

export interface ToolCallSource<Row> {
  /** Says which will be read next, so that they can be fetched together. */
  prefetch(rows: Row[]): Promise<void>;
  /** Undefined if the content is damaged. */
  read(row: Row): Promise<ToolCallContent | undefined>;
}

/** How many calls of each timing are considered for one step. `ToolRecord.timing` explains the four. */
const MAX_DUE = 256;
const MAX_EARLY = 16;
const MAX_LATE = 8;
export const MAX_UNTIMED = 32;
/** How many calls with the same call id are considered. Some agents use one id again and again. */
const MAX_PER_CALL_ID = 8;
/** The most result text that is held in memory, and that is loaded for one step. */
export const LOADED_CHARACTERS = 12 * 2 ** 20;

export type LoadedCall = Omit<ToolRecord, "timing" | "delivered">;

/** The time from the start of a step's parent to the start of the step. */
export interface Period {
  from: number;
  until: number;
}

function timingOf({ started_at: time }: ToolCallRow, { from, until }: Period): ToolRecord["timing"] {
  if (time === null) return "untimed";
  if (time < from) return "early";
  return time > until ? "late" : "due";
}

export class RecordedCalls<Row extends ToolCallRow = ToolCallRow> {
  /** In time order, those without a time first. */
  readonly rows: Row[];
  readonly #source: ToolCallSource<Row>;
  readonly #timed: Row[];
  readonly #byCallId: Map<string | null, Row[]>;
  readonly #loaded = new LRUCache<string, LoadedCall>({
    maxSize: LOADED_CHARACTERS,
    sizeCalculation: (call) => (call.result?.text.length ?? 0) + 1000,
  });
  /** The calls without a time whose results have not reached the model yet. */
  #untimed: Row[];

  constructor(rows: Row[], source: ToolCallSource<Row>) {
    this.rows = rows;
    this.#source = source;
    this.#timed = rows.filter((row) => row.started_at !== null);
    this.#untimed = rows.filter((row) => row.started_at === null);
    this.#byCallId = Map.groupBy(rows, (row) => row.call_id);
  }

  /** The calls whose results may enter `context`. `delivered` are the ids of those that an earlier step had. */
  async around(context: Context, period: Period, delivered: Set<string>): Promise<ToolRecord[]> {
    const rows = this.#candidates(context, period, delivered);
    await this.#source.prefetch(rows.filter((row) => !this.#loaded.has(row.id)));
    const records: ToolRecord[] = [];
    let characters = 0;
    for (const row of rows) {
      if (characters >= LOADED_CHARACTERS) break;
      const call = await this.load(row);
      characters += call.result?.text.length ?? 0;
      records.push({ ...call, timing: timingOf(row, period), delivered: delivered.has(row.id) });
    }
    return records;
  }

  async load(row: Row): Promise<LoadedCall> {
    const known = this.#loaded.get(row.id);
    if (known) return known;
    const content = await this.#source.read(row);
    const hasResult = content?.result_as_returned !== undefined && content.error === undefined && !content.omitted;
    const call = {
      id: row.id,
      name: row.name ?? "",
      callId: content?.tool_call_id,
      agent: content?.agent_name,
      startedAt: row.started_at ?? undefined,
      endedAt: content?.ended_at,
      args: content?.args_raw,
      result: hasResult ? new Comparable(content.result_as_returned) : undefined,
      error: content?.error,
      redacted: content?.fidelity === "redacted",
    };
    this.#loaded.set(row.id, call);
    return call;
  }

  /** The likeliest first, since loading stops when memory runs out. */
  #candidates({ blocks }: Context, { from, until }: Period, delivered: Set<string>): Row[] {
    const isWaiting = (row: Row): boolean => !delivered.has(row.id);
    const isInReach = (row: Row): boolean => (row.started_at ?? 0) <= until + CLOCK_SKEW_MS;
    this.#untimed = this.#untimed.filter(isWaiting);

    const dueEnd = this.#countBefore(until + 1);
    const dueStart = Math.max(this.#countBefore(from), dueEnd - MAX_DUE);
    const results = blocks.filter((block) => block.kind === "tool_result").slice(-MAX_DUE);
    const namedById = results.flatMap(({ callId }) =>
      (this.#byCallId.get(callId ?? "") ?? [])
        .filter((row) => isWaiting(row) && isInReach(row))
        .slice(0, MAX_PER_CALL_ID),
    );
    const latestTools = new Set(results.slice(-MAX_UNTIMED).map((block) => block.name));
    const untimedByName = [...latestTools].flatMap((name) =>
      this.#untimed.filter((row) => row.name === name).slice(0, MAX_UNTIMED),
    );
    const rows = new Set([
      ...this.#timed.slice(dueStart, dueEnd),
      ...namedById,
      ...this.#untimed.slice(0, MAX_UNTIMED),
      ...untimedByName,
      ...this.#timed.slice(Math.max(0, dueStart - MAX_EARLY), dueStart).reverse(),
      ...this.#timed.slice(dueEnd, dueEnd + MAX_LATE).filter(isInReach),
    ]);
    return [...rows];
  }

  /** How many calls began before `time`, by binary search. */
  #countBefore(time: number): number {
    let low = 0;
    let high = this.#timed.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.#timed[middle]!.started_at! < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

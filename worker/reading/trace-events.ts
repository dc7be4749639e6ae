// A trace's stored tool calls, tags, gaps and feedback, as analysis takes them.
import type { TraceEvents } from "../analysis/analyse-trace.ts";
import { MAX_TAGGED_TEXTS, Tags } from "../analysis/context/tags.ts";
import type { Verdict } from "../analysis/facts/feedback.ts";
import { type Period, RecordedCalls } from "../analysis/tools/recorded-calls.ts";
import type { GapHeader, TagHeader, ToolCallHeader } from "../store/entries.ts";
import { type EventRow, eventsOf } from "../store/events.ts";
import { PackReader } from "../store/pack-reader.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { skipDamage } from "./damage.ts";

export async function readTags(rows: EventRow[], packs: PackReader): Promise<Tags> {
  const wanted = rows.slice(0, MAX_TAGGED_TEXTS);
  await packs.prefetch(wanted.map((row) => row.pack));
  const tags: TagHeader[] = [];
  const damaged: string[] = [];
  for (const row of wanted) {
    const entry = await packs.read<TagHeader>(row).catch(skipDamage);
    if (entry) tags.push(entry.header);
    else damaged.push(row.id);
  }
  return new Tags(tags, damaged);
}

async function readGaps(rows: EventRow[], packs: PackReader): Promise<Period[]> {
  const gaps: Period[] = [];
  for (const row of rows) {
    const entry = await packs.read<GapHeader>(row).catch(skipDamage);
    // The row has a gap's start, and only its entry has the end. Without that, records may be missing at any later time.
    gaps.push({ from: row.started_at ?? 0, until: entry?.header.ended_at ?? Infinity });
  }
  return gaps;
}

const toolCallsIn = (rows: EventRow[], packs: PackReader): RecordedCalls<EventRow> =>
  new RecordedCalls(rows, {
    prefetch: (wanted) => packs.prefetch(wanted.map((row) => row.pack)),
    async read(row) {
      const entry = await packs.read<ToolCallHeader>(row).catch(skipDamage);
      return entry?.header;
    },
  });

export async function loadTags(store: Store, trace: TraceRow, packs: PackReader): Promise<Tags> {
  return readTags(await eventsOf(store, trace, "tag"), packs);
}

const verdictOf = ({ step_id, score }: EventRow): Verdict => ({
  stepId: step_id ?? undefined,
  score: score ?? undefined,
});

export async function loadVerdicts(store: Store, trace: TraceRow): Promise<Verdict[]> {
  return (await eventsOf(store, trace, "feedback")).map(verdictOf);
}

export interface StoredEvents extends TraceEvents {
  toolCalls: RecordedCalls<EventRow>;
  /** The tags, and the tool calls without a time, in the store's order. */
  untimed: EventRow[];
  verdicts: Verdict[];
}

export async function loadEvents(store: Store, trace: TraceRow, packs: PackReader): Promise<StoredEvents> {
  const rows = await eventsOf(store, trace);
  const byKind = Object.groupBy(rows, (row) => row.kind);
  return {
    toolCalls: toolCallsIn(byKind.tool_call ?? [], packs),
    gaps: await readGaps(byKind.gap ?? [], packs),
    tags: await readTags(byKind.tag ?? [], packs),
    untimed: rows.filter((row) => row.started_at === null),
    verdicts: (byKind.feedback ?? []).map(verdictOf),
  };
}

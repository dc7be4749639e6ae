// What an answer about many traces leaves out: traces that are not analysed yet, and databases that are down.
import * as z from "zod";
import { percent, plural } from "../../numbers.ts";
import type { Backlog } from "../../store/analysis-chores.ts";
import type { Store } from "../../store/store.ts";
import { count, type Note, resultHead, type ResultHead, serviceText } from "./results.ts";

export const unreachableField = { unreachable_databases: z.array(serviceText).optional() };

export const missingFields = {
  waiting_traces: count.optional().describe("Not analysed yet."),
  set_aside_traces: count.optional().describe("Their analysis keeps failing."),
  ...unreachableField,
};
export type Missing = z.output<z.ZodObject<typeof missingFields>>;

/** `total` is how many traces the answer is about, if that is known. */
export function missingNotes(missing: Missing, total?: number): string[] {
  const { waiting_traces: waiting, set_aside_traces: setAside, unreachable_databases: unreachable } = missing;
  const share = (traces: number): string =>
    total ? `${plural(traces, "trace")} of ${total} (${percent(traces / total)})` : plural(traces, "trace");
  const notes: string[] = [];
  if (waiting)
    notes.push(`Waiting for analysis, so with findings and totals missing or out of date: ${share(waiting)}.`);
  if (setAside) notes.push(`Set aside, because analysis keeps failing: ${share(setAside)}.`);
  if (unreachable)
    notes.push(`This leaves out the traces in a database that did not answer: ${unreachable.join(", ")}.`);
  return notes;
}

export interface Shortfall extends Partial<Backlog> {
  /** Whether asking again gives a fuller answer. */
  pending?: boolean;
  total?: number;
}

/** As `resultHead`, for an answer about many traces. Call it once the databases have been asked. */
export function projectHead(store: Store, shortfall: Shortfall, notes: Note[]): ResultHead & Missing {
  const missing = {
    waiting_traces: shortfall.waiting || undefined,
    set_aside_traces: shortfall.setAside || undefined,
    unreachable_databases: store.unreachable.size > 0 ? [...store.unreachable].sort() : undefined,
  };
  const head = resultHead({ pending: shortfall.pending ?? false }, [
    ...missingNotes(missing, shortfall.total),
    ...notes,
  ]);
  return { ...head, ...missing };
}

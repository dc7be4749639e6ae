// Recorded results that were found in no request. One is "in no request" only if every request since its call could be read.
import { unlessEmpty } from "../summary/describe-step.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { TraceAnalysis, TraceSummary } from "../summary/trace-summary.ts";
import { shortName } from "../text/short-name.ts";
import type { ToolCallRow } from "./recorded-calls.ts";

/** A trace's summary stays small whatever its tools are called. */
const MAX_TOOLS = 256;

/** The latest time of a request that could not be read, or that the sender may have lost. Undefined if there is none. */
export function lastUnreadTime({ summaries, traceSummary }: TraceAnalysis): number | undefined {
  // A body of an unknown shape that is sent to a known path is parsed, as a request with no messages.
  const isUnread = ({ unparsed, messages }: StepSummary): boolean => unparsed !== undefined || messages.length === 0;
  // `filter` passes over the steps that were not loaded.
  const lastUnparsed = summaries.filter(isUnread).at(-1);
  const times = [lastUnparsed?.at, traceSummary.lastGapEnd].filter((time) => time !== undefined);
  return times.length > 0 ? Math.max(...times) : undefined;
}

/** Whether the call's result may be in such a request. A call without a time may have come before any of them. */
export const mayBeUnread = (
  { started_at: time }: Pick<ToolCallRow, "started_at">,
  until: number | undefined,
): boolean => until !== undefined && (time ?? 0) <= until;

export function unplacedResults(
  rows: ToolCallRow[],
  analysis: TraceAnalysis,
): Pick<TraceSummary, "undeliveredResults" | "unfollowedResults" | "unlinkedTools"> {
  const links = analysis.summaries.flatMap((step) => step.links ?? []);
  const retrieved = analysis.summaries.flatMap((step) => step.retrieved ?? []);
  const delivered = new Set([...links.map((link) => link.record), ...retrieved]);
  const linkedTools = new Set(links.map((link) => shortName(link.tool)));
  const lastStepAt = analysis.summaries.at(-1)?.at ?? 0;
  const unreadUntil = lastUnreadTime(analysis);

  const unplaced = rows.filter((row) => !row.failed && !delivered.has(row.id) && (row.started_at ?? 0) < lastStepAt);
  const unfollowed = unplaced.filter((row) => mayBeUnread(row, unreadUntil)).length;
  const recordedTools = new Set(rows.map((row) => shortName(row.name ?? "") ?? ""));
  return {
    undeliveredResults: unplaced.length - unfollowed || undefined,
    unfollowedResults: unfollowed || undefined,
    unlinkedTools: unlessEmpty([...recordedTools.difference(linkedTools)].slice(0, MAX_TOOLS)),
  };
}

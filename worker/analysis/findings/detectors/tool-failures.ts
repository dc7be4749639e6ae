// Recorded tool calls that threw. Whether a retry succeeded shows only later, so this looks at a whole trace.
import { clip } from "../../../text.ts";
import { firstDeliveries, type StepSummary } from "../../summary/step-summary.ts";
import type { TraceObservation } from "../../summary/trace-summary.ts";
import { RecordedCalls, type ToolCallRow } from "../../tools/recorded-calls.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";

/** A trace's summary stays small however many tools fail. */
const MAX_OBSERVATIONS = 32;

/** What came of a failure. */
const OUTCOMES = {
  retried: { severity: "info", detail: "A tool threw.", harmlessBecause: "A retry succeeded." },
  corrected: { severity: "low", detail: "A tool threw. A later call with other arguments succeeded." },
  failed: { severity: "medium", detail: "A tool threw, and no later call to it succeeded." },
  fatal: { severity: "high", detail: "A tool threw, and no model call followed." },
} satisfies Record<string, Partial<Observation>>;

interface Failure {
  row: ToolCallRow;
  outcome: keyof typeof OUTCOMES;
  /** The step that was told of the failure, or should have been. */
  step: number;
}

function failuresIn(rows: ToolCallRow[], summaries: StepSummary[]): Failure[] {
  const deliverySteps = firstDeliveries(summaries);
  const sameTool = ({ name }: ToolCallRow): string => `${name}`;
  const sameCall = ({ name, args }: ToolCallRow): string => `${name}\0${args}`;
  const lastSuccess = new Map<string, number>();
  for (const [order, row] of rows.entries()) {
    if (row.failed) continue;
    lastSuccess.set(sameTool(row), order);
    lastSuccess.set(sameCall(row), order);
  }

  return rows.flatMap((row, order): Failure[] => {
    if (!row.failed) return [];
    const time = row.started_at;
    const nextStep = deliverySteps.get(row.id) ?? (time === null ? -1 : summaries.findIndex(({ at }) => at >= time));
    const step = nextStep < 0 ? summaries.length - 1 : nextStep;
    const succeedsLater = (key: string): boolean => (lastSuccess.get(key) ?? -1) > order;
    if (succeedsLater(sameCall(row))) return [{ row, step, outcome: "retried" }];
    if (succeedsLater(sameTool(row))) return [{ row, step, outcome: "corrected" }];
    return [{ row, step, outcome: nextStep < 0 && time !== null ? "fatal" : "failed" }];
  });
}

/** One observation for all the failures of a tool that had the same agent and the same outcome. */
export async function toolFailures(calls: RecordedCalls, summaries: StepSummary[]): Promise<TraceObservation[]> {
  const groups = Map.groupBy(failuresIn(calls.rows, summaries), ({ row, outcome, step }) =>
    JSON.stringify([outcome, row.name, summaries[step]?.agent]),
  );
  const isHarmless = ([first]: Failure[]): number => Number(first?.outcome === "retried");
  const harmfulFirst = [...groups.values()].sort((a, b) => isHarmless(a) - isHarmless(b));

  const observations: TraceObservation[] = [];
  for (const group of harmfulFirst.slice(0, MAX_OBSERVATIONS)) {
    const { row, outcome } = group[0]!;
    const { error = "" } = await calls.load(row);
    observations.push({
      cause: "tool_failed",
      ...OUTCOMES[outcome],
      byteDelta: 0,
      evidence: { tool: row.name ?? undefined, tool_call: row.id, after: clip(error, 2 * SNIPPET_LENGTH) },
      count: group.length,
      steps: [...new Set(group.map(({ step }) => step))].sort((a, b) => a - b),
    });
  }
  return observations;
}

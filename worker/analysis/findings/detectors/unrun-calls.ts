// Calls that were written as text, or made to a tool that was not offered, and were never run. Only what follows a call
// can show that, so this looks at a whole trace.
import { advancesConversation, isSameConversation } from "../../lineage/relation.ts";
import type { DoubtfulCall, StepSummary } from "../../summary/step-summary.ts";
import type { TraceObservation } from "../../summary/trace-summary.ts";
import type { ToolCallRow } from "../../tools/recorded-calls.ts";
import type { Severity } from "../severity.ts";

/** A trace's summary stays small however many tools a model makes up. */
const MAX_OBSERVATIONS = 16;

interface UnrunCall {
  step: number;
  call: DoubtfulCall;
  severity: Severity;
}

function severityOf({ kind, tool }: DoubtfulCall, next: StepSummary[]): Severity {
  // The model was told or asked again, and then made a call that could be run.
  const isMended = next.some(
    ({ called, doubtfulCall }) => !doubtfulCall && called?.some((name) => kind === "unoffered" || name === tool),
  );
  if (isMended) return "low";
  return kind === "written" ? "high" : "medium";
}

/** The same for calls that a program runs alike: all that are in text, or all to one tool that it does not offer. */
const habitOf = ({ kind, tool }: DoubtfulCall, agent: string | undefined): string =>
  JSON.stringify([agent, kind, kind === "unoffered" && tool]);

function unrunCallsIn(summaries: StepSummary[], rows: ToolCallRow[]): UnrunCall[] {
  const nextSteps = Map.groupBy(summaries.filter(isSameConversation), (step) => step.parent);
  const lastRun = new Map(rows.filter((row) => !row.failed).map((row) => [row.name, row.started_at ?? Infinity]));
  const habits = new Set(
    summaries.flatMap(({ bringsDoubtfulResult, parent = -1 }) => {
      const { doubtfulCall, agent } = summaries[parent] ?? {};
      return bringsDoubtfulResult && doubtfulCall ? habitOf(doubtfulCall, agent) : [];
    }),
  );
  return summaries.flatMap(({ doubtfulCall: call, at, agent, state }, step) => {
    if (!call || state !== "ok") return [];
    const next = nextSteps.get(step) ?? [];
    const wasRun =
      (lastRun.get(call.tool) ?? -Infinity) >= at && !next.some(({ called }) => called?.includes(call.tool));
    if (wasRun || next.some((each) => each.bringsDoubtfulResult)) return [];
    // With no next step, or in a program that need not report on each call, what it did elsewhere has to tell.
    const goesOn = next.some(advancesConversation);
    const isHabit = habits.has(habitOf(call, agent));
    if (call.kind === "prompted" ? isHabit || !goesOn : isHabit && !goesOn) return [];
    return { step, call, severity: severityOf(call, next) };
  });
}

export function unrunCalls(summaries: StepSummary[], rows: ToolCallRow[]): TraceObservation[] {
  const groups = Map.groupBy(
    unrunCallsIn(summaries, rows),
    ({ call, severity }) => `${call.kind} ${severity} ${call.tool}`,
  );
  return [...groups.values()].slice(0, MAX_OBSERVATIONS).map((group): TraceObservation => {
    const { call, severity } = group[0]!;
    const isUnoffered = call.kind === "unoffered";
    return {
      cause: isUnoffered ? "tool_not_offered" : "call_as_text",
      severity,
      detail: isUnoffered
        ? "The model called a tool that the request did not offer."
        : "The model wrote a tool call as text, and nothing shows that it was run.",
      byteDelta: 0,
      evidence: { path: "response", tool: call.tool, after: call.snippet },
      count: group.length,
      steps: group.map(({ step }) => step),
    };
  });
}

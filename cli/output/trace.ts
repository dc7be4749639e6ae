// A run at a glance.
import { AT_LEAST_NOTE, atLeast, hasPartialTotal, duration, money, plural, whole } from "../../worker/numbers.ts";
import { bold, dim, facts, hanging, type Lines, paint, table } from "./layout.ts";
import type { Shown } from "./present.ts";
import { pairs, time } from "./values.ts";

type Trace = Shown<"get_trace">;
type Step = Trace["steps"][number];

/** A row of the table: a step, or a line that goes with one. */
type Row = { step?: Step; text: string };

function outcome({ state, status, reply, error, tools, not_analysed: skippedBecause }: Step): string {
  const failure = state !== "ok" && paint("red", `${state.replace("_", " ")}${status ? ` ${status}` : ""}`);
  const calls = tools?.length ? paint("cyan", `→ ${tools.join(", ")}`) : undefined;
  return [failure, error, calls, reply, skippedBecause && dim(`(not analysed: ${skippedBecause})`)]
    .filter(Boolean)
    .join(" ");
}

function resultLine({ tool, text, is_error: isError }: NonNullable<Step["tool_results"]>[number]): string {
  const line = `← ${tool ?? "result"}: ${text}`;
  return isError ? paint("red", line) : dim(line);
}

function rowsOf(step: Step): Row[] {
  const { user_text: user, tool_results: results = [], findings } = step;
  return [
    ...results.map((result) => ({ text: resultLine(result) })),
    ...(user ? [{ text: bold(`> ${user}`) }] : []),
    { step, text: outcome(step) },
    ...(findings ? [{ text: paint("yellow", `! ${findings.join(", ")}`) }] : []),
  ];
}

function feedbackLine({ step_index: step, score, comment, damaged }: Trace["feedback"][number]): string {
  const shownScore = score !== undefined && paint(score < 0 ? "red" : "green", score > 0 ? `+${score}` : String(score));
  const verdict = [shownScore, comment?.replaceAll(/\s+/g, " "), damaged && "(damaged)"].filter(Boolean).join(" ");
  return hanging(step === undefined ? "Feedback: " : `Feedback on step ${step}: `, verdict);
}

export function renderTrace(trace: Trace): Lines {
  const { steps, metadata, finding_count: findings } = trace;
  const models = [...new Set(steps.flatMap(({ model }) => model ?? []))];
  const column = (title: string, cell: (step: Step) => string | false | undefined, right?: true) => ({
    title,
    cell: ({ step }: Row) => (step && cell(step)) || undefined,
    right,
  });
  return [
    facts(
      bold(trace.trace_id),
      trace.agents.map(({ name }) => name).join(", ") || undefined,
      models,
      time(trace.created_at),
    ),
    facts(
      plural(trace.step_count, "step"),
      trace.total_tokens === null
        ? "no usage reported"
        : atLeast(plural(trace.total_tokens, "token"), trace.steps_without_usage),
      trace.total_cost_usd !== null && atLeast(money(trace.total_cost_usd), trace.steps_without_cost),
      findings > 0
        ? paint("yellow", plural(findings, "finding"))
        : trace.coverage?.complete === false
          ? "no findings in what was checked"
          : "no findings",
    ),
    hasPartialTotal(trace) && dim(hanging("", AT_LEAST_NOTE)),
    Object.keys(metadata).length > 0 && dim(hanging("", pairs(metadata))),
    trace.tags.length > 0 &&
      dim(`Tagged: ${[...new Set(trace.tags.map(({ label }) => label ?? "(damaged)"))].join(", ")}`),
    trace.gaps.map(({ started_at: from, lost_records: lost }) =>
      paint("yellow", `Lost from ${time(from)}: ${lost === undefined ? "some records" : plural(lost, "record")}`),
    ),
    // A 0.1.0 service gives no such list.
    (trace.feedback ?? []).map(feedbackLine),
    steps.length > 0 && "",
    table(steps.flatMap(rowsOf), [
      column("step", (step) => String(step.step_index), true),
      column("agent", (step) => trace.agents.length > 1 && step.agent_name),
      column("mark", (step) => step.mark),
      column("in", (step) => whole(step.prompt_tokens), true),
      column("out", (step) => whole(step.completion_tokens), true),
      column("took", (step) => step.latency_ms !== undefined && duration(step.latency_ms), true),
      { title: "turn", cell: ({ text }) => text },
    ]),
  ];
}

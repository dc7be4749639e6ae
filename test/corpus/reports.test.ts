// Faults rebuilt from public bug reports, and runs of real agent programs.
import { describe, expect, test } from "vitest";
import { isAtLeast } from "../../worker/analysis/findings/severity.ts";
import { analyse } from "../support/analyse.ts";
import { faults, programs, stepsOfCalls } from "../support/corpus.ts";

const brief = ({ type, cause, severity, step_index }) => `${type}/${cause} (${severity}) at ${step_index}`;

describe("bug reports", () => {
  const { true: healthy, false: faulty } = Object.groupBy(faults(), (each) => each.healthy);
  const analysisOf = ({ post, trace_id }) => analyse(post, { traceId: trace_id });

  test("the cause is named at its step in at least nine in ten of those that need no reader", async () => {
    const wanted = faulty.filter(({ family }) => family !== "needs a reader");
    const missed = [];
    for (const fault of wanted) {
      const { name, step, symptoms = [], at_least: least = "low", at_most: most = "high" } = fault;
      const { alarms } = await analysisOf(fault);
      const namesCause = ({ type, step_index, severity }) =>
        step_index === step && !symptoms.includes(type) && isAtLeast(severity, least) && isAtLeast(most, severity);
      if (!alarms.some(namesCause)) missed.push(`${name} at ${step}: ${alarms.map(brief).join(", ")}`);
    }
    console.log([`Named ${wanted.length - missed.length} of ${wanted.length}.`, ...missed].join("\n"));
    expect(missed.length).toBeLessThanOrEqual(wanted.length / 10);
  });

  test("no healthy trace has a finding above its bound, and at most two have a quality warning", async () => {
    const [raised, warned] = [[], []];
    for (const trace of healthy) {
      const { findings, assess } = await analysisOf(trace);
      const tooGrave = findings.filter(({ severity }) => !isAtLeast(trace.at_most ?? "info", severity));
      raised.push(...tooGrave.map((finding) => `${trace.name}: ${brief(finding)}`));
      const { patterns } = await assess();
      if (patterns.some(({ severity }) => severity !== "watch")) warned.push(trace.name);
    }
    console.log(`Of ${healthy.length} healthy traces, these have a quality warning: ${warned.join(", ") || "none"}.`);
    expect(raised).toEqual([]);
    expect(warned.length).toBeLessThanOrEqual(2);
  });
});

test.each(programs())("$name is judged $verdict", async ({ name, calls, verdict, harm_step, announced_cut_step }) => {
  const steps = stepsOfCalls(name, calls);
  const { alarms } = await analyse({ steps });
  const highAt = alarms.filter(({ severity }) => severity === "high").map(({ step_index }) => step_index);
  expect(new Set(highAt)).toEqual(new Set(verdict === "harmful" ? [harm_step] : []));
  if (verdict === "healthy") expect(alarms.filter(({ type }) => type !== "cache_break").map(brief)).toEqual([]);
  if (announced_cut_step !== null) {
    expect(alarms).toContainEqual(expect.objectContaining({ cause: "announced_cut", step_index: announced_cut_step }));
  }
});

import { describe, expect, test } from "vitest";
import { isShareHigher, joinSamples } from "../../../worker/analysis/checks/chance.ts";
import { judgeRelease } from "../../../worker/analysis/checks/judge-release.ts";
import { randomOf } from "../../support/random.ts";

const RULES = {
  max_findings_rise: 0,
  max_failures_rise: 0,
  max_cost_rise_pct: 0,
  max_latency_rise_pct: 0,
  fail_on_new_problems: "medium",
};
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const sampleOf = (pairs) =>
  joinSamples(pairs.flatMap(([y, x]) => (y === null ? [] : { traces: 1, y, x, yy: y * y, xy: x * y, xx: x * x })));

/** `make` gives what a trace has other than the usual. Null is unknown. */
function side(count, make = () => ({})) {
  const traces = times(count, (index) => ({ steps: 4, failed: 0, cost: 0.01, latency: 900, ...make(index) }));
  const byProblem = Map.groupBy(
    traces.filter(({ problem }) => problem),
    ({ problem }) => problem,
  );
  return {
    traces: count,
    samples: {
      findings: sampleOf(traces.map(({ problem }) => [problem === null ? null : Number(Boolean(problem)), 1])),
      failures: sampleOf(traces.map(({ failed, steps }) => [failed, steps])),
      cost: sampleOf(traces.map(({ cost }) => [cost, 1])),
      latency: sampleOf(traces.map(({ latency }) => [latency, 1])),
    },
    problems: [...byProblem].map(([id, { length }]) => ({
      id,
      title: "A fault",
      severity: id === "slight" ? "low" : "high",
      traces: length,
      isMuted: id === "muted",
    })),
  };
}

const judge = (candidate, baseline, rules = RULES, gaps = []) => judgeRelease({ candidate, baseline, gaps }, rules);
const results = (...args) => judge(...args).map(({ result }) => result);

test("equal sides pass, though the sums of their floats differ", () => {
  const same = () => ({ cost: 0.1 });
  for (const size of [20, 33, 1000])
    expect(results(side(size, same), side(70, same))).toEqual(times(5, () => "passed"));
});

test("a clear rise fails only if it is over its limit", () => {
  const worse = side(40, (index) => ({ problem: index < 12 && "cut", failed: index % 2, cost: 0.012, latency: 1800 }));
  expect(judge(worse, side(40))).toMatchObject([
    { result: "failed", summary: "Traces with findings: 30% against 0%, up 30 points, over the limit of 0 points." },
    { result: "failed", value: 0.125, baseline_value: 0 },
    { result: "failed", summary: "Cost per trace: $0.0120 against $0.0100, up 20%, over the limit of 0%." },
    { result: "failed" },
    { result: "failed", details: ["A fault (high, problem cut): 12 of 40 traces."] },
  ]);
  const limits = { max_findings_rise: 30, max_failures_rise: 12.5, max_cost_rise_pct: 20, max_latency_rise_pct: 100 };
  expect(judge(worse, side(40), limits)).toMatchObject(times(4, () => ({ result: "passed", beyond_chance: true })));
  expect(results(side(40), worse)).toEqual(times(5, () => "passed"));
});

test("one bad trace in a small canary is within chance, however many of its calls failed", () => {
  const unlucky = side(20, (index) => index === 0 && { problem: "cut", steps: 60, failed: 60, cost: 5, latency: 1e6 });
  for (const { result, summary } of judge(unlucky, side(200)))
    expect([result, summary]).toEqual(["passed", expect.stringContaining("within chance")]);
});

test("a problem is not new if it is muted, too slight, or in the baseline", () => {
  const rules = { fail_on_new_problems: "medium" };
  const withProblem = (problem, count) => side(30, (index) => ({ problem: index < count && problem }));
  for (const problem of ["muted", "slight"])
    expect(results(withProblem(problem, 30), side(30), rules)).toEqual(["passed"]);
  expect(results(withProblem("cut", 30), withProblem("cut", 1), rules)).toEqual(["passed"]);
  expect(results(withProblem("cut", 30), withProblem("other", 30), rules)).toEqual(["failed"]);
});

test("what cannot be measured never passes", () => {
  const all = times(5, () => "unmeasured");
  expect(results(side(19), side(500))).toEqual(all);
  expect(results(side(500), side(0))).toEqual(all);
  expect(results(side(50), side(50), RULES, ["A database is down."])).toEqual(all);
  expect(results(side(19), side(19), { ...RULES, min_traces: 10 })).not.toContain("unmeasured");
  expect(results({ ...side(50), problems: undefined }, side(50)).at(-1)).toBe("unmeasured");

  const unknownIn = (count) => side(50, (index) => index < count && { problem: null, cost: null, latency: null });
  expect(results(unknownIn(6), side(50))).toEqual(all.with(1, "passed"));
  expect(judge(unknownIn(5), side(50))[2]).toMatchObject({
    result: "passed",
    details: [expect.stringContaining("5 traces")],
  });
});

test("the test of shares is Fisher's", () => {
  // Seven hits fall on one of two sides of 20 with a chance of 0.0042, and six with one of 0.0101.
  const none = { hits: 0, traces: 20 };
  expect([7, 6].map((hits) => isShareHigher({ hits, traces: 20 }, none))).toEqual([true, false]);
  const ofMany = (hits) => ({ hits, traces: 100_000 });
  expect([30_600, 30_300, 100, 100_000].map((hits) => isShareHigher(ofMany(hits), ofMany(30_000)))).toEqual([
    true,
    false,
    false,
    true,
  ]);
});

describe.each([
  [20, 20],
  [20, 400],
  [400, 20],
  [150, 150],
])("%i traces against %i from the same long-tailed source", (candidates, baselines) => {
  test("no rule fails more than about once in 100, with limits of zero", () => {
    const random = randomOf(candidates + 7 * baselines);
    const heavy = () => (1_000_000 / (1 + random.below(1_000_000))) ** 0.6;
    function trace() {
      const steps = Math.ceil(heavy());
      const problem = random.chance(0.15) && `p${Math.floor(heavy() ** 2)}`;
      return { steps, problem, failed: random.chance(0.05) ? steps : 0, cost: heavy() / 100, latency: 500 * heavy() };
    }
    const rounds = times(400, () => results(side(candidates, trace), side(baselines, trace)));
    const failures = times(5, (rule) => rounds.filter((round) => round[rule] === "failed").length);
    expect(Math.max(...failures)).toBeLessThanOrEqual(8);
  });
});

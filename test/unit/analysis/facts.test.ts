import { expect, test } from "vitest";
import { factsOf } from "../../../worker/analysis/facts/facts.ts";
import { toFinding } from "../../../worker/analysis/findings/finding.ts";
import { analyse } from "../../support/analyse.ts";
import { loop } from "../../support/loop.ts";

test("a consequence at a later step adds its waste to its cause, and the trace is listed by its type", async () => {
  const { summaries } = await analyse(loop().batch);
  const finding = (cause, step, more) =>
    toFinding({ cause, severity: "medium", evidence: {}, ...more }, undefined, [step]);
  const cause = finding("never_called", 1);
  cause.consequences = [finding("session_prefix", 3, { rebilled: { tokens: 700, dollars: 0.5 } })];
  const { slices, findingTypes } = factsOf(summaries, [cause]);
  expect(slices.flatMap(({ problems }) => problems)).toMatchObject([{ step: 1, tokens: 700, dollars: 0.5 }]);
  expect(findingTypes).toEqual(["dead_tool_schema", "cache_break"]);
});

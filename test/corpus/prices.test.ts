import { expect, test } from "vitest";
import { analyse } from "../support/analyse.ts";
import { pricedCalls } from "../support/corpus.ts";

test("each call costs what it was really billed", async () => {
  const cases = pricedCalls();
  expect(cases.length).toBeGreaterThan(0);
  for (const { name, expect: expected, post } of cases) {
    const [, dollars] = /costs \$(\d+\.\d+)/.exec(expected);
    const [{ cost }] = (await analyse(post)).summaries;
    expect(cost.input + cost.output, name).toBeCloseTo(Number(dollars), 9);
  }
});

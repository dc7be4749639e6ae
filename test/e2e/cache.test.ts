// What analyze_prompt_cache adds to the breaks: misses and totals. test/unit/analysis/cache.test.ts has the breaks.
import { expect, test } from "vitest";
import { cachePair, later } from "../support/cache-pair.ts";
import { FORMS } from "../support/forms.ts";
import { useService } from "../support/service.ts";

const service = useService();

async function pair(form, second, options) {
  const run = cachePair(form, second, options);
  await service.store(run.batch);
  const alarms = (await service.findings(run.id)).filter(({ severity }) => severity !== "info");
  return { ...(await service.call("analyze_prompt_cache", { trace_id: run.id })), alarms };
}

test.each(["openai", "anthropic"])("%s: an append, with any marker moved, is no break", async (name) => {
  expect(await pair(FORMS[name])).toMatchObject({
    alarms: [],
    breaks: [],
    misses: [],
    pairs_analyzed: 1,
    rebilled_tokens: 0,
  });
});

test("Claude without markers has no cache to break, and is told to add one", async () => {
  const edit = (request) => JSON.stringify(request, (key, value) => (key === "cache_control" ? undefined : value));
  expect(await pair(FORMS.anthropic, later, { edit })).toMatchObject({
    alarms: [],
    breaks: [{ harmless_because: "no_marker" }],
  });
  expect((await pair(FORMS.anthropic, {}, { edit })).misses).toMatchObject([{ reason: "no_marker", count: 1 }]);
});

test("the provider's cached count confirms a break, overrules one, or shows a miss that we cannot explain", async () => {
  const usage = (cached_tokens) =>
    [0, cached_tokens].map((cached, order) => ({
      prompt_tokens: 3000 + 150 * order,
      prompt_tokens_details: { cached_tokens: cached },
    }));
  expect((await pair(FORMS.openai, later, { usage: usage(0) })).breaks).toMatchObject([
    { provider_report: "confirmed", rebilled_tokens: expect.closeTo(3000, -2.5) },
  ]);
  expect(await pair(FORMS.openai, later, { usage: usage(2944) })).toMatchObject({
    alarms: [],
    breaks: [{ provider_report: "contradicted", rebilled_tokens: 0 }],
  });
  expect(await pair(FORMS.openai, {}, { usage: usage(0) })).toMatchObject({
    breaks: [],
    misses: [{ reason: "unexplained" }],
  });
  expect((await pair(FORMS.openai, {}, { usage: usage(2944), wait: 3_600_000 })).breaks).toEqual([]);
});

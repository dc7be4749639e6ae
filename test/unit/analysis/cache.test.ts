// What breaks a provider's prompt cache, and what that costs.
import { describe, expect, test } from "vitest";
import { analyse, cacheBreaksOf, findingsIn } from "../../support/analyse.ts";
import { answer, ask, cachePair, later, more, refund, rules, search } from "../../support/cache-pair.ts";
import { assistant, calls, prose, result, Run, system, user } from "../../support/chat.ts";
import { FORMS } from "../../support/forms.ts";

async function pair(form, second, options) {
  const analysis = await analyse(cachePair(form, second, options).batch);
  return { alarms: analysis.alarms, breaks: cacheBreaksOf(analysis) };
}

describe.each([
  ["openai", "messages[0].content"],
  ["anthropic", "system[0]"],
])("%s", (name, path) => {
  const form = FORMS[name];

  test("a changed timestamp gives its path, offset, both snippets and the bill", async () => {
    const { breaks, alarms } = await pair(form, later);
    expect(breaks).toMatchObject([
      {
        step_index: 1,
        causes: [
          { path, offset: 13, before: expect.stringContaining("09:00:00"), after: expect.stringContaining("09:00:07") },
        ],
      },
    ]);
    const perToken = name === "openai" ? 2.5 - 1.25 : 3.75 - 0.3;
    expect(breaks[0].rebilled_tokens).toBeGreaterThan(2000);
    expect(breaks[0].rebilled_cost_usd).toBeCloseTo((breaks[0].rebilled_tokens * perToken) / 1e6, 8);
    expect(alarms).toMatchObject([
      { type: "cache_break", severity: "medium", step_index: 1, rebilled_tokens: breaks[0].rebilled_tokens },
    ]);
  });

  test("reordered tools are named as such", async () => {
    expect((await pair(form, { tools: [refund, search] })).breaks).toMatchObject([
      {
        causes: [
          {
            kind: "tool_order",
            detail: expect.stringContaining("tool order"),
            before: "search, refund",
            after: "refund, search",
          },
        ],
      },
    ]);
  });

  test("the same prefix after the lifetime probably expired, which is no alarm", async () => {
    expect(await pair(form, {}, { wait: 11 * 60_000 })).toMatchObject({
      alarms: [],
      breaks: [{ causes: [{ kind: "expired", detail: expect.stringContaining("probably expired") }] }],
    });
  });

  test("every cause in a pair is listed, and billed once", async () => {
    const second = { model: form.models({})[1], tools: [refund, search], prompt: `Time: 09:00:07\n${rules}\nUser: 82` };
    const { breaks, alarms } = await pair(form, second, { both: { prompt: `Time: 09:00:00\n${rules}\nUser: 81` } });
    expect(breaks[0].causes.map(({ kind }) => kind)).toEqual([
      "model_changed",
      "tool_order",
      "system_changed",
      "system_changed",
    ]);
    expect(alarms.map((each) => each.rebilled_tokens)).toEqual([breaks[0].rebilled_tokens, undefined, undefined]);
  });

  test("a prefix under the provider's minimum costs nothing", async () => {
    const short = await pair(
      form,
      { prompt: "Time: 09:00:07. Be brief." },
      { both: { prompt: "Time: 09:00:00. Be brief." } },
    );
    expect(short).toMatchObject({ alarms: [], breaks: [{ harmless_because: "too_short", rebilled_tokens: 0 }] });
  });
});

test("a marker that asks for an hour outlasts a pause", async () => {
  const edit = (request) => JSON.stringify(request).replaceAll('"ephemeral"', '"ephemeral","ttl":"1h"');
  expect((await pair(FORMS.anthropic, {}, { wait: 11 * 60_000, edit })).breaks).toEqual([]);
});

test("a schema whose keys come in another order, and a changed tool_choice, break the cache too", async () => {
  const { name, ...rest } = search.function;
  expect(
    (await pair(FORMS.openai, { tools: [{ ...search, function: { ...rest, name } }, refund] })).breaks,
  ).toMatchObject([{ causes: [{ kind: "tools_changed" }] }]);
  const edit = (request, order) => ({ ...request, tool_choice: { type: order ? "any" : "auto" } });
  expect((await pair(FORMS.anthropic, {}, { edit })).breaks).toMatchObject([{ causes: [{ path: "tool_choice" }] }]);
});

test("independent calls break the cache with a timestamp, but not with instructions of their own", async () => {
  const types = async (prompt) => {
    const run = new Run();
    for (const n of [0, 1, 2]) run.step([system(prompt(n)), user(prose(n))], assistant(prose(-n)));
    return (await findingsIn(run)).map(({ type, count }) => [type, count]);
  };
  expect(await types((n) => `Request ${n}. ${rules}`)).toEqual([["cache_break", 2]]);
  expect(await types((n) => `You are the ${["planner", "writer", "critic"][n]}. ${rules}`)).toEqual([]);
});

test("a block that is edited to nothing leaves a count of stable tokens", async () => {
  const [call, run] = [calls(["c", "search", {}]), new Run()];
  run.step([system(rules), ask, call, result("c", prose("found"))], answer);
  run.step([system(rules), ask, call, result("c", ""), answer, more], answer);
  const breaks = cacheBreaksOf(await analyse(run.batch));
  expect(breaks).toMatchObject([{ stable_tokens: expect.any(Number) }]);
});

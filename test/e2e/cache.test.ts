import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, schema, system, user } from "../support/chat.ts";
import { FORMS } from "../support/replay.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const rules = prose("rules", 9000);
const [a, b] = [schema("search", prose("search", 400)), schema("refund", prose("refund", 400))];
const [ask, answer, more] = [user(prose("ask")), assistant(prose("answer")), user(prose("more"))];

/** Two steps of one conversation. `second` changes the later one, and `both` each. */
async function pair(form, second = {}, { wait = 0, both = {}, edit = (request) => request, usage = [] } = {}) {
  const run = new Run(newId());
  const first = {
    model: form.models({ model: "gpt-4o" })[0],
    tools: [a, b],
    prompt: `Time: 09:00:00\n${rules}`,
    ...both,
  };
  for (const [order, { prompt, ...call }] of [first, { ...first, ...second }].entries()) {
    const messages = [system(prompt), ask, ...(order ? [answer, more] : [])];
    run.wait(order * wait).step([], undefined, {
      url: form.url,
      request: edit(form.request({ ...call, messages }), order),
      response: { ...form.response({ reply: answer }), usage: usage[order] },
    });
  }
  await service.store(run.batch);
  const alarms = (await service.findings(run.id)).filter(({ severity }) => severity !== "info");
  return { ...(await service.call("analyze_prompt_cache", { trace_id: run.id })), alarms };
}

const later = { prompt: `Time: 09:00:07\n${rules}` };

describeForms("openai", "messages[0].content");
describeForms("anthropic", "system[0]");

function describeForms(name, path) {
  const form = FORMS[name];
  test(`${name}: a changed timestamp gives its path, offset, both snippets and the bill`, async () => {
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

  test(`${name}: reordered tools are named as such`, async () => {
    expect((await pair(form, { tools: [b, a] })).breaks).toMatchObject([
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

  test(`${name}: the same prefix after the lifetime probably expired, which is no alarm`, async () => {
    expect(await pair(form, {}, { wait: 11 * 60_000 })).toMatchObject({
      alarms: [],
      breaks: [{ causes: [{ kind: "expired", detail: expect.stringContaining("probably expired") }] }],
    });
  });

  test(`${name}: an append, with any marker moved, is no break`, async () => {
    expect(await pair(form)).toMatchObject({
      alarms: [],
      breaks: [],
      misses: [],
      pairs_analyzed: 1,
      rebilled_tokens: 0,
    });
  });

  test(`${name}: every cause in a pair is listed, and billed once`, async () => {
    const second = { model: form.models({})[1], tools: [b, a], prompt: `Time: 09:00:07\n${rules}\nUser: 82` };
    const { breaks, alarms } = await pair(form, second, { both: { prompt: `Time: 09:00:00\n${rules}\nUser: 81` } });
    expect(breaks[0].causes.map(({ kind }) => kind)).toEqual([
      "model_changed",
      "tool_order",
      "system_changed",
      "system_changed",
    ]);
    expect(alarms.map((each) => each.rebilled_tokens)).toEqual([breaks[0].rebilled_tokens, undefined, undefined]);
  });

  test(`${name}: a prefix under the provider's minimum costs nothing`, async () => {
    const short = await pair(
      form,
      { prompt: "Time: 09:00:07. Be brief." },
      { both: { prompt: "Time: 09:00:00. Be brief." } },
    );
    expect(short).toMatchObject({ alarms: [], breaks: [{ harmless_because: "too_short", rebilled_tokens: 0 }] });
  });
}

test("a marker that asks for an hour outlasts a pause", async () => {
  const edit = (request) => JSON.stringify(request).replaceAll('"ephemeral"', '"ephemeral","ttl":"1h"');
  expect((await pair(FORMS.anthropic, {}, { wait: 11 * 60_000, edit })).breaks).toEqual([]);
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

test("a schema whose keys come in another order, and a changed tool_choice, break the cache too", async () => {
  const { name, ...rest } = a.function;
  expect((await pair(FORMS.openai, { tools: [{ ...a, function: { ...rest, name } }, b] })).breaks).toMatchObject([
    { causes: [{ kind: "tools_changed" }] },
  ]);
  const edit = (request, order) => ({ ...request, tool_choice: { type: order ? "any" : "auto" } });
  expect((await pair(FORMS.anthropic, {}, { edit })).breaks).toMatchObject([{ causes: [{ path: "tool_choice" }] }]);
});

test("independent calls break the cache with a timestamp, but not with instructions of their own", async () => {
  const types = async (prompt) => {
    const run = new Run(newId());
    for (const n of [0, 1, 2]) run.step([system(prompt(n)), user(prose(n))], assistant(prose(-n)));
    await service.store(run.batch);
    return (await service.findings(run.id)).map(({ type, count }) => [type, count]);
  };
  expect(await types((n) => `Request ${n}. ${rules}`)).toEqual([["cache_break", 2]]);
  expect(await types((n) => `You are the ${["planner", "writer", "critic"][n]}. ${rules}`)).toEqual([]);
});

test("a block that is edited to nothing leaves a count of stable tokens", async () => {
  const [call, run] = [calls(["c", "search", {}]), new Run(newId())];
  run.step([system(rules), ask, call, result("c", prose("found"))], answer);
  run.step([system(rules), ask, call, result("c", ""), answer, more], answer);
  await service.store(run.batch);
  const { breaks } = await service.call("analyze_prompt_cache", { trace_id: run.id });
  expect(breaks).toMatchObject([{ stable_tokens: expect.any(Number) }]);
});

// What a call is counted and charged as, where the provider says more than two token counts.
import { describe, expect, test } from "vitest";
import { analyse, cacheBreaksOf } from "../../support/analyse.ts";
import { assistant, completion, prose, user } from "../../support/chat.ts";
import { claude, gpt, runOf, text, URLS } from "../../support/native-runs.ts";

const question = user("Which ferries sail to Holm on Sunday?");

async function billed(url, request, response, options) {
  const [{ cost, usage }] = (await analyse(runOf(url, [request, response]).batch, options)).summaries;
  return { usage, dollars: cost && Number((cost.input + cost.output).toFixed(9)) };
}
const ofClaude = (usage, model = "claude-sonnet-4-5") =>
  billed(URLS.anthropic, claude.request([question], { model }), claude.reply("m", [text("Two.")], { usage }));
const ofChat = (model, usage, more, options) =>
  billed(
    URLS.chat,
    { model, messages: [question] },
    { ...completion(assistant("Two.")), model, usage, ...more },
    options,
  );

const tokens = { input_tokens: 10_000, output_tokens: 1000 };
const chatTokens = { prompt_tokens: 10_000, completion_tokens: 1000 };

describe("a price", () => {
  test.each([
    ["gpt-5", "default", 0.0225],
    ["gpt-5", "flex", 0.01125],
    ["gpt-5", "priority", 0.045],
    // The list has no flex rate for this one.
    ["gpt-4o", "flex", 0.0175],
  ])("of %s follows the tier %s", async (model, service_tier, dollars) => {
    expect(await ofChat(model, chatTokens, { service_tier })).toMatchObject({ dollars });
  });

  test("of fast mode is its own, and unknown where the list has none", async () => {
    expect((await ofClaude(tokens, "claude-opus-4-6")).dollars).toBe(0.075);
    expect((await ofClaude({ ...tokens, speed: "fast" }, "claude-opus-4-6")).dollars).toBe(0.45);
    expect((await ofClaude({ ...tokens, speed: "fast" })).dollars).toBeUndefined();
  });

  test("includes a cent for each search", async () => {
    expect((await ofClaude({ ...tokens, server_tool_use: { web_search_requests: 3 } })).dollars).toBe(0.075);
    const output = ["search", "open_page"].map((type) => ({ type: "web_search_call", action: { type } }));
    expect((await billed(URLS.responses, gpt.request("?"), gpt.reply("r", output, { usage: tokens }))).dollars).toBe(
      0.0325,
    );
  });

  test.each([
    [{ cost: 0.5 }, 0.5],
    [{ cost: { total_cost: 0.5 } }, 0.5],
    [{ cost_in_usd_ticks: 5e9 }, 0.5],
    [{ cost: 0.025, is_byok: true, cost_details: { upstream_inference_cost: 0.5 } }, 0.525],
    [{ cost: -1 }, undefined],
  ])("that is stated as %j counts, also for a model that is in no list", async (stated, dollars) => {
    expect((await ofChat("house-model", { ...chatTokens, ...stated })).dollars).toBe(dollars);
  });

  test("of the project's own comes before a stated one", async () => {
    const overrides = { "gpt-5": { input: 1, output: 10 } };
    expect((await ofChat("gpt-5", { ...chatTokens, cost: 0.5 }, {}, { overrides })).dollars).toBe(0.02);
  });
});

describe("usage", () => {
  test("of reasoning is billed, also where the provider leaves it out of the completion count", async () => {
    expect((await ofChat("gpt-5", { ...chatTokens, total_tokens: 14_000 })).dollars).toBe(0.0525);
  });

  const turn = (type, more) => ({ type, ...tokens, ...more });
  test("of several turns is billed whole, and its context is the last turn's", async () => {
    const iterations = [turn("compaction"), turn("message"), turn("fallback_message", { input_tokens: 12_000 })];
    const { usage, dollars } = await ofClaude({ input_tokens: 22_000, output_tokens: 2000, iterations });
    expect(usage).toMatchObject({ prompt: 22_000, contextSize: 12_000, extra: [{ prompt: 10_000 }] });
    expect(dollars).toBe(0.141);
  });

  test.each([1, 2])(
    "of an advisor is priced once, as its own model, when the totals hold %i passes",
    async (passes) => {
      const iterations = [turn("message"), turn("advisor_message", { model: "claude-opus-4-6" })];
      const { dollars } = await ofClaude({ input_tokens: passes * 10_000, output_tokens: passes * 1000, iterations });
      expect(dollars).toBe(0.12);
    },
  );
});

describe("the cache", () => {
  const rules = prose("rules", 30_000);
  const answer = text(prose("answer", 3000));
  const missed = { usage: { input_tokens: 0, cache_read_input_tokens: 0, cache_creation_input_tokens: 7000 } };
  const setup = { system: rules, cache_control: { type: "ephemeral" } };
  const ofTwoCalls = (request, reply) =>
    analyse(
      runOf(
        URLS.anthropic,
        [claude.request([question], setup), claude.reply("m0", [answer], missed)],
        [
          claude.request([question, assistant([answer]), user("More.")], { ...setup, ...request }),
          claude.reply("m1", [text("No.")], { ...missed, ...reply }),
        ],
      ).batch,
    );

  test.each([
    ["speed", { speed: "fast" }],
    ["output_config.format", { output_config: { format: { type: "json_schema" } } }],
  ])("is broken by %s", async (path, request) => {
    expect(cacheBreaksOf(await ofTwoCalls(request))).toMatchObject([{ causes: [{ kind: "setting_changed", path }] }]);
  });

  test.each([
    [
      { diagnostics: { cache_miss_reason: { type: "tools_changed" } } },
      { miss: "stated_by_provider", statedMiss: "tools_changed" },
    ],
    [{ diagnostics: { cache_miss_reason: { type: "unavailable" } } }, { miss: "unexplained", statedMiss: undefined }],
    [{ context_management: { applied_edits: [{ cleared_thinking_turns: 1 }] } }, { miss: "edited_by_provider" }],
  ])("has a reason for a miss in %j", async (reply, verdict) => {
    expect((await ofTwoCalls({}, reply)).summaries[1].cache).toMatchObject(verdict);
  });

  test.each([
    ["claude-opus-4-5", 1],
    ["claude-sonnet-4-5", 0],
    ["claude-opus-4-20250514", 0],
  ])("of %s has %i breaks when earlier thinking is stripped", async (model, breaks) => {
    const thinking = { type: "thinking", thinking: prose("thought"), signature: "s" };
    const history = (...turn) => [question, assistant(turn), user("And on Monday, are there any?")];
    const last = text("There are none on Monday.");
    const run = runOf(
      URLS.anthropic,
      [claude.request(history(thinking, answer), { ...setup, model }), claude.reply("m0", [last])],
      [claude.request([...history(answer), assistant([last]), user("Thanks.")], { ...setup, model })],
    );
    expect(cacheBreaksOf(await analyse(run.batch))).toHaveLength(breaks);
  });

  test.each([
    [{ model: "gpt-5.5" }, undefined],
    [{ model: "gpt-5", prompt_cache_retention: "in_memory" }, "expired"],
    [{ model: "gpt-4o" }, "expired"],
    [{ model: "gpt-5.6", prompt_cache_options: { mode: "explicit" } }, "no_marker"],
  ])("after an hour, with %j, has the miss %s", async (settings, miss) => {
    const said = gpt.message("m", answer.text);
    const request = (input) => gpt.request(input, { instructions: rules, ...settings });
    const run = runOf(
      URLS.responses,
      [request([question]), gpt.reply("r", [said])],
      [request([question, said, user("More.")]), undefined, { started_at: "2026-12-01T10:00:00Z" }],
    );
    expect((await analyse(run.batch)).summaries[1].cache.miss).toBe(miss);
  });
});

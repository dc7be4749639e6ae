// Real clients whose defaults leave the history with the provider, and what a search finds in such runs.
import { createOpenAI } from "@ai-sdk/openai";
import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { generateText, stepCountIs, tool } from "ai";
import { describe, expect, test } from "vitest";
import { assistant, prose, user } from "../support/chat.ts";
import { pageInput } from "../support/clients.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { claude, gpt, runOf, text, URLS } from "../support/native-runs.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();

const RULES = `${prose("rules", 600)} Never promise a cabin.`;
const TASK = "Read the first two pages of the timetable, and say when the Holm ferry leaves.";
const readPage = async ({ n }) => `${prose(`page ${n}`, 400)} Berth number ${n} is open.`;

const findingsOf = async (trace_id) => (await service.call("find_context_anomalies", { trace_id })).anomalies;
const matchOf = async (trace_id, query) => (await service.call("search_context", { trace_id, query })).matches[0];

/** The first and last step that saw the text, and how many did. */
async function seen(trace_id, query) {
  const match = await matchOf(trace_id, query);
  return match?.first_seen ? [match.first_seen.step_index, match.last_seen.step_index, match.steps_seen] : "never";
}

const bodiesOf = (mock) => mock.received.map(({ body }) => JSON.parse(body));

test("Anthropic's toolRunner() has no finding, and search follows its thread", async () => {
  const call = (n) => ({ type: "tool_use", id: `toolu_${n}`, name: "read", input: { n } });
  const turns = [[text("I will start at the beginning."), call(1)], [call(2)], [text("It leaves at 07:40.")]];
  using mock = await listen((_call, response, n) =>
    sendJson(
      response,
      claude.reply(`msg_${n}`, turns[n], {
        role: "assistant",
        model: "claude-sonnet-4-5",
        stop_reason: n < 2 ? "tool_use" : "end_turn",
        usage: { input_tokens: 250 + 120 * n, output_tokens: 30 },
      }),
    ),
  );
  const id = newId();
  const trace = service.trace({ id });
  const read = betaTool({
    name: "read",
    description: "Reads one page of the printed timetable.",
    inputSchema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] },
    run: trace.tool("read", readPage),
  });
  const client = new Anthropic({ apiKey: "test", baseURL: mock.url, fetch: trace.fetch });
  await client.beta.messages.toolRunner(claude.request([user(TASK)], { system: RULES, tools: [read] }));
  await trace.flush();

  const last = bodiesOf(mock)[2];
  expect([last.thread.previous_message_id, last.system, last.messages.length]).toEqual(["msg_1", undefined, 1]);
  expect(await findingsOf(id)).toEqual([]);
  for (const query of ["never promise a cabin", "printed timetable", "Holm ferry"]) {
    expect(await seen(id, query), query).toEqual([0, 2, 3]);
  }
  expect(await seen(id, "start at the beginning")).toEqual([1, 2, 2]);
  expect(await seen(id, "berth number 1")).toEqual([1, 2, 2]);
  expect((await matchOf(id, "berth number 2")).returned_by).toMatchObject([{ reached_model: true }]);
  expect(await seen(id, "leaves at 07:40")).toBe("never");
});

test("the AI SDK's defaults have no finding, and search follows their item references", async () => {
  const said = (n, words) => ({
    ...gpt.message(`msg_${n}`),
    content: [{ type: "output_text", text: words, annotations: [] }],
  });
  const thought = (n) => ({
    type: "reasoning",
    id: `rs_${n}`,
    summary: [{ type: "summary_text", text: `Thought ${n}.` }],
  });
  const call = (n) => ({ ...gpt.call(`call_${n}`), id: `fc_${n}`, arguments: `{"n":${n}}`, status: "completed" });
  const outputs = [
    [thought(0), said(0, `${prose("plan", 500)} The tide table comes last.`), call(1)],
    [thought(1), call(2)],
    [thought(2), said(2, "It leaves at 07:40.")],
    [thought(3), said(3, "You are welcome.")],
  ];
  using mock = await listen((_call, response, n) =>
    sendJson(
      response,
      gpt.reply(`resp_${n}`, outputs[n], {
        created_at: 1,
        model: "gpt-5",
        usage: { input_tokens: 250 + 200 * n, output_tokens: 30 },
      }),
    ),
  );
  const id = newId();
  const trace = service.trace({ id });
  const settings = {
    model: createOpenAI({ apiKey: "test", baseURL: `${mock.url}/v1`, fetch: trace.fetch })("gpt-5"),
    system: RULES,
    tools: { read: tool({ inputSchema: pageInput, execute: trace.tool("read", readPage) }) },
    stopWhen: stepCountIs(5),
  };
  const { responseMessages } = await generateText({ ...settings, prompt: TASK });
  await generateText({ ...settings, messages: [user(TASK), ...responseMessages, user("Thank you.")] });
  await trace.flush();

  const last = bodiesOf(mock)[3];
  expect(last.input).toContainEqual({ type: "item_reference", id: "msg_0" });
  expect(JSON.stringify(last)).not.toContain("tide table");
  expect(await findingsOf(id)).toEqual([]);
  expect(await seen(id, "the tide table comes last")).toEqual([1, 3, 3]);
  const { path } = (await matchOf(id, "leaves at 07:40")).first_seen;
  expect(path).toBe(`input[${last.input.findIndex((item) => item.id === "msg_2")}]`);
  expect(await seen(id, "you are welcome")).toBe("never");
});

describe("search leaves out what the model was not shown", () => {
  async function stored(...exchanges) {
    const run = runOf(URLS.anthropic, ...exchanges);
    await service.store(run.batch);
    return run.id;
  }
  const cleared = { context_management: { applied_edits: [{ cleared_tool_uses: 1, cleared_input_tokens: 50 }] } };
  const first = [assistant([claude.call("a")]), claude.result("a", "The north pier is shut.")];
  const second = [assistant([claude.call("b")]), claude.result("b", "The south pier is open.")];
  const inThread = (id, message) =>
    claude.request([message], { thread: { type: "continue", previous_message_id: id } });

  test.each([
    ["is sent", claude.request([user(TASK), ...first, ...second])],
    ["is held", inThread("msg_0", second[1])],
  ])("a cleared result, in a history that %s", async (_name, request) => {
    const id = await stored(
      [claude.request([user(TASK), ...first]), claude.reply("msg_0", [claude.call("b")])],
      [request, claude.reply("msg_1", [text("Go south.")], cleared)],
    );
    expect(await matchOf(id, "north pier")).toMatchObject({ steps_seen: 1, lost_at_step: 1 });
    expect(await seen(id, "south pier")).toEqual([1, 1, 1]);
  });

  test("history before a summary, and a deferred tool until it is found", async () => {
    const tools = [claude.tool("book", { description: "Reserves a bunk.", defer_loading: true })];
    const reply = [{ type: "compaction", content: TASK }, claude.call("b", "find")];
    const found = claude.result("b", [{ type: "tool_reference", tool_name: "book" }]);
    const id = await stored(
      [claude.request([user(TASK), ...first], { tools }), claude.reply("msg_0", reply)],
      [claude.request([user(TASK), ...first, assistant(reply), found], { tools })],
    );
    expect(await seen(id, "north pier")).toEqual([0, 0, 1]);
    expect(await seen(id, "reserves a bunk")).toEqual([1, 1, 1]);
  });
});

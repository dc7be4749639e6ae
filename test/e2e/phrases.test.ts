// The header Ctxtrail-Phrases, with which a client gets mentions of tools and arguments as data.
import { beforeAll, expect, test } from "vitest";
import { apiName, Phrase, wordFor } from "../../worker/phrase.ts";
import { assistant, calls, result, Run, START, user } from "../support/chat.ts";
import { useService } from "../support/service.ts";
import { signIn } from "../support/viewer.ts";

const service = useService();

const headers = { "Ctxtrail-Phrases": "true" };
const SECRET = "secret_tool";

beforeAll(async () => {
  const call = calls(["c", SECRET, {}]);
  const usage = { prompt_tokens: 120_000, completion_tokens: 1 };
  const run = new Run("chat")
    .step([user("Hi")], call, { usage })
    .step([user("Hi"), call, result("c", "Done")], assistant("Yes"), { partial: "Only the last turn was logged." })
    .step([user("Hi")], assistant("Hello"), { params: { model: "unknown" } });
  await service.store({ ...run.batch, gaps: [{ trace_id: "chat", started_at: START - 9000 }] });
});

const valueAt = (reply, path) => path.reduce((value, key) => value[key], reply);

test("an error's next step is data", async () => {
  expect(await service.json("/v1/traces/chat/steps/9", { headers })).toEqual({
    status: 404,
    error: { code: "not_found", message: "There is no step 9. The trace has steps 0 to 2; get_trace lists them." },
    phrases: [
      {
        path: ["error", "message"],
        parts: [
          "There is no step ",
          "9",
          ". ",
          "The trace has steps 0 to ",
          "2",
          { next_step: ["; ", { tool: "get_trace" }, " lists them"] },
          ".",
        ],
      },
    ],
  });
});

const PATHS = [
  "/v1/traces?agent_name=nobody",
  "/v1/traces?since=2026-12-02&until=2026-12-01",
  "/v1/traces/chat",
  "/v1/traces/chat/explanation",
  "/v1/traces/chat/steps/2/quality",
  "/v1/traces/chat/check?max_context=0",
  "/v1/traces/chat/check?max_context_pct=50",
  "/v1/agents",
];

test.for(["read", "read-redacted"].flatMap((role) => PATHS.map((path) => [path, role])))(
  "the phrases of %s for the role %s spell the reply's own strings, and change nothing else",
  async ([path, role]) => {
    const { key } = await service.newKey(role);
    const { phrases = [], ...reply } = await service.json(path, { key, headers });
    expect(reply).toEqual(await service.json(path, { key }));
    const isWithheld = role === "read-redacted" && path.includes("max_context_pct");
    if (!isWithheld) expect(phrases.length).toBeGreaterThan(0);
    for (const { path: place, parts } of phrases)
      expect(wordFor(new Phrase(parts), apiName)).toBe(valueAt(reply, place));
  },
);

test("a reply with no phrase has no such field", async () => {
  expect(await service.json("/v1/traces", { headers })).not.toHaveProperty("phrases");
});

test("a check's details can quote captured text, so read-redacted gets neither them nor their phrases", async () => {
  const path = "/v1/traces/chat/check?max_context_pct=50";
  const inDetails = ({ phrases = [] }) => phrases.filter((each) => each.path.includes("details"));
  expect(inDetails(await service.json(path, { headers }))).not.toEqual([]);

  const { key } = await service.newKey("read-redacted");
  const redacted = await service.json(path, { key, headers });
  expect(redacted.assertions).toMatchObject([{ details: [] }]);
  expect(inDetails(redacted)).toEqual([]);
  expect(await (await service.fetch("/v1/traces/chat", { headers })).text()).toContain(SECRET);
  expect(await (await service.fetch("/v1/traces/chat", { key, headers })).text()).not.toContain(SECRET);
});

test("the viewer leaves out the next steps that it has no page for", async () => {
  const { steps } = await service.call("get_trace", { trace_id: "chat" });
  expect(steps[1].not_analysed).toBe("only part of the call was captured (get_step_context says why)");

  const cookie = await signIn(service);
  const page = async (path) =>
    (await service.fetch(`/projects/default${path}`, { key: null, headers: { cookie } })).text();
  expect(await page("/traces/chat")).toContain("Not analysed: only part of the call was captured<");
  expect(await page("/traces/chat/steps?index=9")).toContain("There is no step 9. The trace has steps 0 to 2.<");
  expect(await page("/traces/nothing")).toContain("in this project.<");
  expect(await page("/agents")).not.toMatch(/Costs leave out|steps_without_cost/);
});

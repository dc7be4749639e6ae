import { spawn } from "node:child_process";
import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { CLI, finished, proxy, useCli } from "../support/cli.ts";
import { sendJson } from "../support/loopback.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

test("advice names commands and flags, not MCP tools and their fields", async () => {
  const run = new Run("full")
    .step([user("Hi")], assistant("Hello"), {
      agent_name: "a",
      usage: { prompt_tokens: 120_000, completion_tokens: 1 },
    })
    .step([user("Hi"), assistant("Hello"), user("Bye")], assistant("Bye"), { agent_name: "a" })
    .step([], undefined, { agent_name: "a", request: "not json", status: 502, response: "Bad gateway" });
  await service.store(run.batch);
  expect(await cli.ok("explain", "full")).toMatch(/\n {2}text Bad gateway\n[^]*`ctxtrail tokens` shows/);
  expect((await cli.run(["show", "full", "2"])).err).toContain("Try `ctxtrail show --raw`.");
  expect((await cli.run(["agents"])).err).toContain("Costs leave out the steps that have no usage");
});

test("--json keeps the API's words, and lists no phrases", async () => {
  await service.store(new Run("unread").step([], undefined, { request: "not json" }).batch);
  const { notes } = await service.call("get_step_context", { trace_id: "unread", step_index: 0 });
  const printed = await cli.json("show", "unread", "0");
  expect(notes.join()).toContain("get_step_context");
  expect(printed.notes).toEqual(notes);
  expect(printed).not.toHaveProperty("phrases");
});

test("an argument is named as the running command takes it", async () => {
  await service.store(new Run("single").step([user("Hi")], assistant("Hello")).batch);
  expect((await cli.run(["diff", "single"])).err).toContain('continue an earlier step. Give the argument "a".');
  expect((await cli.run(["traces", "--project", "none"])).err).toContain("`ctxtrail projects` lists them.");
  const { err } = await cli.run(["traces", "--agent", "nobody"]);
  expect(err.match(/No trace matches/g)).toHaveLength(1);
  expect(err).not.toContain("in_use");
});

const parts = [
  "Bad \u001b[2J.",
  { next_step: [" Raise ", { argument: "max_bytes" }] },
  { next_step: [" Set ", { argument: "limit" }] },
];

test.for([
  { kind: "none, as from 0.1.0", expected: "Call list_traces." },
  {
    kind: "with control codes, and advice that has no flag",
    phrases: [{ path: ["error", "message"], parts }],
    expected: "Bad \\u001b[2J. Set --limit",
  },
  { kind: "that lead nowhere", phrases: [{ path: ["nothing", "message"], parts }], expected: "Call list_traces." },
])("an error is printed whatever its phrases: $kind", async ({ phrases, expected }) => {
  using other = await proxy(service, (_, response) => {
    sendJson(response, { error: { code: "not_found", message: "Call list_traces." }, phrases }, 404);
    return true;
  });
  expect(await cli.run(["traces", "--url", other.url])).toMatchObject({ code: 1, err: `ctxtrail: ${expected}\n` });
});

test("the commands that explain offers, and view, keep to the project", async () => {
  await service.send("POST", "/v1/projects", { name: "shop" });
  const usage = { prompt_tokens: 120_000, completion_tokens: 1 };
  await service.store(new Run("-it's").step([user("Hi")], assistant("Hel"), { finish: "length", usage }).batch);
  await cli.ok("export", "-o", "moved.jsonl", "--", "-it's");
  await cli.ok("delete", "--", "-it's");
  await cli.ok("import", "moved.jsonl", "--project", "shop");

  const lines = (await cli.ok("explain", "--project", "shop")).match(/(?<=^ {2}ctxtrail ).*/gm);
  expect(lines.length).toBeGreaterThan(1);
  for (const line of lines) {
    const shell = spawn("sh", ["-c", `"$0" "$1" ${line}`, process.execPath, CLI], { env: cli.environment() });
    expect(await finished(shell), line).toMatchObject({ code: 0, out: expect.stringContaining("-it's") });
  }
  expect(await cli.ok("view", "--project", "shop")).toBe(`${service.url}/projects/shop\n`);
});

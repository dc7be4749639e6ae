import { spawn } from "node:child_process";
import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { CLI, finished, useCli } from "../support/cli.ts";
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

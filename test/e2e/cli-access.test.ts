import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { expect, test } from "vitest";
import { assistant, Run, user } from "../support/chat.ts";
import { CLI, useCli } from "../support/cli.ts";
import { useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);
const hello = (id) => new Run(id).step([user("Hi")], assistant("Hello")).batch;

test("a project is made, given a key, filled, measured and deleted", async () => {
  expect(await cli.ok("projects", "create", "shop", "--retention-days", "30")).toBe("Created the project shop.\n");
  expect(await cli.ok("projects")).toMatch(/\nshop +DB +30 days/);
  const prices = cli.file("prices.json", '\uFEFF{"own-model": {"input": 1, "output": 2}}\r\n');
  expect(await cli.ok("projects", "update", "shop", "--retention-days", "forever", "--models", prices)).toMatch(
    /shop +DB +forever .*own-model/,
  );

  const key = (await cli.ok("keys", "create", "production", "--role", "admin", "--project", "shop")).trim();
  await service.store(hello("in-shop"), { key });
  expect(await cli.ok("usage", "--key", key)).toMatch(/^PROJECT.*\nshop +1 +1 .*of 10\.0 GB\n$/);
  const [{ id }] = (await cli.json("keys")).keys;
  expect(await cli.ok("keys", "list")).toMatch(new RegExp(`${id} +production +shop +admin`));
  expect(await cli.run(["keys", "revoke", key])).toMatchObject({ code: 2, err: expect.not.stringContaining(key) });
  expect(await cli.ok("keys", "revoke", id)).toBe(`Revoked ${id}.\n`);
  expect((await service.fetch("/v1/traces", { key })).status).toBe(401);

  expect(await cli.run(["projects", "delete", "shop"])).toMatchObject({
    code: 1,
    err: expect.stringContaining("Add --erase"),
  });
  expect(await cli.ok("projects", "delete", "shop", "--erase")).toBe("Deleted the project shop.\n");
});

test("projects are managed and listed while CTXTRAIL_PROJECT names one that does not exist", async () => {
  const run = (...args) => cli.run(args, { env: { CTXTRAIL_PROJECT: "planned" } });
  const noted = { code: 0, err: expect.stringContaining('CTXTRAIL_PROJECT names "planned", which does not exist') };
  for (const list of ["projects", "usage"])
    expect(await run(list)).toMatchObject({ ...noted, out: expect.stringMatching(/\ndefault /) });
  for (const list of ["keys", "members"]) expect(await run(list)).toMatchObject(noted);
  for (const args of [["create"], ["update", "--retention-days", "5"], ["delete"]])
    expect(await run("projects", ...args, "another")).toMatchObject({ code: 0, err: "" });

  // What acts in the project must not act in another.
  const missing = { code: 1, err: expect.stringContaining("There is no project") };
  expect(await run("keys", "create", "agent", "--role", "ingest")).toMatchObject(missing);
  expect(await run("members", "remove", "example.com")).toMatchObject(missing);
  expect(await run("usage", "--project", "misspelt")).toMatchObject(missing);

  expect(await run("projects", "create", "planned")).toMatchObject({ code: 0, out: "Created the project planned.\n" });
  expect(await run("usage")).toMatchObject({ err: "", out: expect.stringMatching(/^PROJECT.*\nplanned .*\n$/) });
});

test("members are added and removed by address or domain", async () => {
  await cli.ok("members", "add", "@example.com", "--role", "read-redacted");
  expect(await cli.ok("members", "add", "Ann@example.com", "--role", "read")).toBe(
    "ann@example.com has the role read in the project default.\n",
  );
  expect(await cli.ok("members")).toMatch(/ann@example\.com +default +read /);
  expect(await cli.ok("members", "remove", "ann@example.com")).toContain(
    "since example.com has the role read-redacted",
  );
  expect((await cli.run(["members", "remove", "ann@example.com"])).code).toBe(1);
  expect((await cli.run(["members", "add", "bo@example.com", "--role", "admin"])).code).toBe(2);
});

test("delete erases a whole id at once, and any other name only with --yes", async () => {
  for (const id of ["keep-me", "erase-me"]) await service.store(hello(id));
  for (const name of ["latest", "era"]) {
    expect(await cli.run(["delete", name], { input: "y\n" })).toMatchObject({
      code: 2,
      err: expect.stringMatching(/erase the trace erase-me .* Add --yes/),
    });
  }
  expect(await cli.ok("delete", "era", "--yes")).toBe("Erased erase-me from the project default.\n");
  expect((await service.call("list_traces")).traces).toMatchObject([{ trace_id: "keep-me" }]);
  expect(await cli.json("delete", "keep-me")).toMatchObject({ trace_id: "keep-me", erased: true });
  expect((await cli.run(["delete", "keep-me"])).code).toBe(1);
});

test("mcp offers the service's tools and resources over standard input and output", async () => {
  await service.store(hello("bridged"));
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp"], env: cli.environment() }),
  );
  try {
    const direct = await service.connect();
    const call = { name: "get_trace", arguments: { trace_id: "bridged" } };
    expect(client.getInstructions()).toBe(direct.getInstructions());
    expect(await client.listTools()).toEqual(await direct.listTools());
    expect(await client.callTool(call)).toEqual(await direct.callTool(call));
    expect((await client.readResource({ uri: "trace://bridged" })).contents[0].text).toContain("bridged");
  } finally {
    await client.close();
  }
});

test("mcp answers a refused request with the reason, and ends with its input", async () => {
  const input = `not json\n${JSON.stringify({ jsonrpc: "2.0", id: 7, method: "tools/list" })}\n`;
  const { code, out } = await cli.run(["mcp", "--key", "wrong"], { input });
  expect(code).toBe(0);
  expect(JSON.parse(out)).toMatchObject({ id: 7, error: { message: expect.stringContaining("The key is not valid") } });
});

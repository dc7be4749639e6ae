import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, test } from "vitest";
import { runSampleAgent } from "../../cli/sample/agent.ts";
import { user } from "../support/chat.ts";
import { proxy, useCli } from "../support/cli.ts";
import { sendJson } from "../support/loopback.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);
const read = (name) => readFileSync(join(cli.folder, name), "utf8");
const exportOf = async (id, key) => (await service.fetch(`/v1/traces/${id}/export`, { key })).text();
const newProject = async (name) => (await service.newKey("admin", name)).key;

let exported;
beforeAll(async () => {
  await runSampleAgent({ url: service.url, key: OWNER_KEY, id: "sample" });
  exported = await exportOf("sample", OWNER_KEY);
});

describe("export", () => {
  test("to standard output, to a file, and as HTML", async () => {
    expect(await cli.ok("export", "sam")).toBe(exported);
    expect(await cli.ok("export", "latest", "-o", "out.jsonl")).toBe("");
    expect(read("out.jsonl")).toBe(exported);
    await cli.ok("export", "sam", "-o", "out.html");
    expect(read("out.html")).toMatch(/^<!doctype html>[^]*kettle/i);
  });

  test("in many parts it imports as the same trace", async () => {
    using small = await proxy(
      service,
      (url) => url.pathname.endsWith("/export") && url.searchParams.set("max_bytes", "2000"),
    );
    const [parts, key] = [await cli.ok("export", "sam", "--url", small.url), await newProject("parts")];
    expect(parts.match(/"type":"header"/g).length).toBeGreaterThan(2);
    expect(await cli.run(["import", "-", "--key", key], { input: parts })).toMatchObject({
      code: 0,
      out: "- (ctxtrail): imported 7 records of 1 trace.\n  sample\n",
    });
    expect(await exportOf("sample", key)).toBe(exported);
  });

  test("a failure halfway leaves no output, and an earlier file as it was", async () => {
    using failing = await proxy(service, (url, response) => {
      if (url.pathname.endsWith("/export")) url.searchParams.set("max_bytes", "2000");
      return url.searchParams.has("cursor") && Boolean(response.destroy());
    });
    cli.file("earlier.jsonl", "earlier");
    const before = readdirSync(cli.folder);
    for (const output of ["earlier.jsonl", "new.jsonl", "-"])
      expect(await cli.run(["export", "sam", "-o", output, "--url", failing.url])).toMatchObject({ code: 1, out: "" });
    expect([readdirSync(cli.folder), read("earlier.jsonl")]).toEqual([before, "earlier"]);
    expect((await cli.run(["export", "sam", "-o", "no/such.jsonl"])).err).toContain("no/such.jsonl cannot be written");
  });
});

describe("import", () => {
  test.for([
    ["windows.jsonl", (text) => `\uFEFF\r\n${text.replaceAll("\n", "\r\n\r\n")}`],
    ["powershell.jsonl", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["zipped.jsonl.gz", (text) => gzipSync(text)],
    ["unzipped.jsonl.gz", (text) => text],
    ["jq.json", (text) => text.replaceAll(/^.+/gm, (line) => JSON.stringify(JSON.parse(line), null, 2))],
  ])("%s gives the same trace", async ([name, save]) => {
    const key = await newProject(name);
    await cli.ok("import", cli.file(name, save(exported)), "--key", key);
    expect(await exportOf("sample", key)).toBe(exported);
  });

  test("gzip is read on standard input, and what cannot be read is named for what it is", async () => {
    const key = await newProject("piped");
    const pipe = (input) => cli.run(["import", "-", "--key", key], { input });
    expect(await pipe(gzipSync(exported))).toMatchObject({ code: 0, err: "" });
    expect(await exportOf("sample", key)).toBe(exported);
    expect((await pipe(gzipSync(exported).subarray(0, 200))).err).toContain("cannot be unzipped");
    expect((await pipe(gzipSync("SQLite format 3\0"))).err).toContain("gzipped SQLite file");
  });

  test("a snapshot is read as an import is", async () => {
    const text = (await cli.ok("snapshot", "normalize", "trace:sample")).replace('"output": "', '"output": "é');
    const plain = cli.file("plain.json", text);
    for (const saved of [Buffer.from(`\uFEFF${text}`, "utf16le"), gzipSync(text)])
      expect(await cli.json("snapshot", "diff", plain, cli.file("saved.json", saved))).toMatchObject({ same: true });
    const latin = await cli.run(["snapshot", "diff", plain, cli.file("latin.json", Buffer.from(text, "latin1"))]);
    expect(latin.err).toContain("latin.json: It is not UTF-8 text");
  });

  test("a bad line is named by its number", async () => {
    const edited = (edit) =>
      exported
        .split("\n")
        .map((line, at) => (at === 6 ? edit(line) : line))
        .join("\n");
    const key = await newProject("bad");
    const broken = await cli.run([
      "import",
      cli.file("broken.jsonl", `\n${edited((line) => line.slice(0, 40))}`),
      "--key",
      key,
    ]);
    expect([broken.code, broken.err]).toEqual([1, expect.stringContaining("broken.jsonl: Line 8 is not valid JSON")]);
    const invalid = await cli.run([
      "import",
      cli.file(
        "invalid.jsonl",
        edited((line) => line.replace("tool_name", "tool")),
      ),
      "--key",
      key,
    ]);
    expect([invalid.code, invalid.out]).toEqual([
      1,
      expect.stringMatching(/imported 6 records[^]*line 7: .*tool_name/),
    ]);
    expect((await cli.run(["import", "none.jsonl"])).err).toBe(
      "ctxtrail: none.jsonl cannot be read: no such file or directory.\n",
    );
  });

  test("a file larger than one post arrives whole, through 429 and 503", async () => {
    const steps = ["a", "b", "c"].map((letter) => ({
      model_call: { model: "gpt-4o", messages: [user(`${letter} `.repeat(2e6))] },
    }));
    const file = cli.file("large.json", JSON.stringify({ schema_version: "1.0", trace_id: "large", steps }));
    const statuses = [429, undefined, 503];
    using busy = await proxy(service, (_, response) => {
      const status = statuses.shift();
      return Boolean(
        status &&
        sendJson(response, { error: { code: "unavailable", message: "Later." } }, status, { "retry-after": "0" }),
      );
    });
    expect((await cli.json("import", file, "--url", busy.url)).imports).toMatchObject([
      { format: "ctx-capture", accepted: 3, rejected: [] },
    ]);
    expect(busy.received).toHaveLength(4);
    expect(JSON.parse(await service.bytes("large", 2)).messages[0].content).toHaveLength(4e6);
  });

  test("OTLP JSON", async () => {
    const attributes = Object.entries({
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": "gpt-4o",
      "gen_ai.input.messages": JSON.stringify([{ role: "user", parts: [{ type: "text", content: "Hi" }] }]),
    }).map(([key, stringValue]) => ({ key, value: { stringValue } }));
    const span = {
      traceId: "ab".repeat(16),
      spanId: "cd".repeat(8),
      name: "chat",
      startTimeUnixNano: "1796115600000000000",
      attributes,
    };
    const file = cli.file("spans.json", JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans: [span] }] }] }));
    expect(await cli.ok("import", file)).toContain(`(otlp): imported 1 record of 1 trace.\n  ${span.traceId}`);
  });
});

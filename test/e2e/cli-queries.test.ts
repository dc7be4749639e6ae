import { once } from "node:events";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, test } from "vitest";
import { runSampleAgent } from "../../cli/sample/agent.ts";
import { assistant, calls, prose, Run, START, system, user } from "../support/chat.ts";
import { proxy, useCli } from "../support/cli.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

const CODES = "needle \u001b]0;title\u0007\u001b[2J\u009b31m\r\u202e";
const ODD_ID = "a/b c?é%_";
const ODD_BYTES = ` {"model": "gpt-4o",\r\n "messages": [{"role":"user","content":"caf\\u00e9 é \u009b"}]}\n`;

beforeAll(async () => {
  const hello = (id, at = START) => new Run(id, at).step([user("Hi")], assistant("Hello")).steps;
  await service.store({
    steps: [...hello("chat-1", START - 60_000), ...Array.from({ length: 24 }, (_, at) => hello(`chat-1${at}`)).flat()],
  });
  await service.store(new Run(ODD_ID).step([], assistant("Yes"), { request: ODD_BYTES }).batch);
  await service.store(new Run("long").step([user(prose(1, 100).repeat(5000))], assistant("Yes")).batch);
  await service.store(
    new Run("codes")
      .step([system(`A ${CODES}`), user(CODES)], calls(["c", CODES, {}]), { metadata: { [CODES]: CODES } })
      .step([system(`B ${CODES}`), user(CODES), assistant(CODES)], assistant(CODES), { finish: "length" }).batch,
  );
  await service.store(
    new Run("claude").step([], undefined, {
      url: "https://api.anthropic.com/v1/messages",
      request: {
        system: [{ type: "text", text: "Be brief.\nBe kind." }],
        messages: [
          user("Where is A-1?"),
          assistant([{ type: "tool_use", id: "u1", name: "find", input: { order: "A-1" } }]),
          user([{ type: "tool_result", tool_use_id: "u1", content: [{ type: "text", text: "In Leeds" }] }]),
        ],
      },
      response: { type: "message", content: [{ type: "text", text: "It is in Leeds." }], stop_reason: "end_turn" },
    }).batch,
  );
  const [many, history] = [new Run("many"), []];
  for (let turn = 0; turn < 21; turn++) {
    history.push(user(prose(`q${turn}`)));
    many.step([system(`It is minute ${turn}.`), ...history], assistant(prose(`a${turn}`)));
    history.push(assistant(prose(`a${turn}`)));
  }
  await service.store(many.batch);
  await runSampleAgent({ url: service.url, key: OWNER_KEY, id: "sample-refund" });
});

describe("on the sample", () => {
  test.for([
    [
      "traces --agent support",
      /^TRACE +AGENT .*\nsample-refund +support .* 5 +[\d,]+ +\$0\.\d+ +truncation,\S+ +customer=c_81.*\n$/,
    ],
    ["agents --rank-by cost", /^AGENT .*\nsupport +1 +1 .* sample-refund +truncation \(1\)/],
    ["explain", /high truncation · step 3 · read_policy[^]*fix {2}Raise[^]*ctxtrail diff sample-refund 3 4/],
    ["explain sam 1", /Found 1 cause that bears on step 1/],
    ["show sam", /5 steps[^]*> Can I get a refund\?\n +2 .*→ read_policy[^]*! .*truncation/],
    ["show sam 3", /user message 5\n {2}Can I get a refund\?[^]*holds only part:[^]*Exception: goods/],
    ["show sam --outline", /step 4[^]*messages\[3\]\.content +tool_output +read_policy/],
    ["diff", /^--- sample-refund step 3\n\+\+\+ sample-refund step 4\n[^]*removed @@\n-Hello, the kettle[^]*4 removed/],
    ["diff sam 1 --word-diff", /system changed @@\n The time is .*\[-.*-\]\{\+.*\+\}/],
    ["diff sam 0 --with chat-1", /^--- sample-refund step 0\n\+\+\+ chat-1 step 0\n[^]*tool read_policy removed/],
    ["tokens", /\n3 +1,\d{3} +\d+ +\$0\.\d+ +█{24}\n/],
    ["tokens sam --by tool", /read_policy +\d+ +\d+%[^]*open_ticket was never called/],
    ["cache", /lost in 4 of 4 pairs[^]*step 0 → 1 .*billed again[^]*fix {2}Move what changes/],
    ["quality sam 4", /^sample-refund step 4[^]*composite +0\.\d\d +█/],
    ["quality --target-tokens 50", /for a target of 50[^]*(evict|compact) messages\[/],
    ["search damaged", /^sample-refund\n {2}The model never saw it[^]*returned +step 3 +read_policy/],
    ["search a-1042 sam", /first saw it at step 0 and last at step 3/],
  ])("%s", async ([line, expected]) => {
    expect(await cli.ok(...line.split(" "))).toMatch(expected);
  });

  test("diff --exit-code tells whether the steps differ", async () => {
    const runs = await Promise.all(["2", "3"].map((b) => cli.run(["diff", "sam", "2", b, "--exit-code"])));
    expect(runs.map(({ code }) => code)).toEqual([0, 1]);
  });

  test("view prints the service's own address for a trace or a step", async () => {
    const place = { trace_id: "sample-refund" };
    expect(await cli.ok("view")).toBe(`${service.url}/\n`);
    expect(await cli.ok("view", "sam")).toBe(`${(await service.call("get_trace", place)).viewer_url}\n`);
    const { viewer_url } = await service.call("get_step_context", { ...place, step_index: 3 });
    expect(await cli.json("view", "sam", "3")).toEqual({ viewer_url });
    expect(await cli.ok("show", "sam", "3")).toContain(`View ${viewer_url}\n`);
  });

  test("a key that may not read captured text gets the outline without it", async () => {
    const { key } = await service.newKey("read-redacted");
    const out = await cli.ok("show", "sam", "3", "--key", key);
    expect(out).toMatch(/messages\[7\]\.content +tool_output/);
    expect(out + (await cli.ok("diff", "sam", "--key", key))).not.toMatch(/kettle|undefined/);
  });
});

test("another provider's messages read as text too", async () => {
  expect(await cli.ok("show", "claude", "0")).toMatch(
    /system\n {2}Be brief\.\n {2}Be kind\.[^]*→ find\(\{"order":"A-1"\}\)[^]*\n {2}In Leeds[^]*end_turn\n {2}It is in Leeds/,
  );
});

describe("naming a trace", () => {
  test("a whole id wins over the many that start with it", async () => {
    expect((await cli.json("show", "chat-1")).trace_id).toBe("chat-1");
  });

  test("an ambiguous start lists the candidates", async () => {
    const { code, err } = await cli.run(["show", "chat-"]);
    expect(code).toBe(2);
    expect(err).toMatch(/^ctxtrail: Several traces start with "chat-":(\n {2}chat-\d+){10}\n {2}and more\n$/);
  });

  test("id_prefix is literal, pages, and joins other filters", async () => {
    const ids = async (args) =>
      (await service.pages("list_traces", args)).flatMap(({ traces }) => traces.map((each) => each.trace_id));
    expect(new Set(await ids({ id_prefix: "chat-11", limit: 3 })).size).toBe(11);
    expect(await ids({ id_prefix: "a/b c?é" })).toEqual([ODD_ID]);
    for (const id_prefix of ["%", "chat_", "CHAT"]) expect(await ids({ id_prefix })).toEqual([]);
    expect(await ids({ id_prefix: "c", has_anomalies: true })).toEqual(["codes"]);
    expect(await ids({ id_prefix: "c", agent_name: "support" })).toEqual([]);
  });
});

test("--raw prints the exact bytes", async () => {
  expect((await cli.run(["show", "a/b", "0", "--raw"])).bytes).toEqual(Buffer.from(ODD_BYTES));
  expect((await cli.run(["show", "a/b", "--raw-response"])).bytes).toEqual(await service.bytes(ODD_ID, 0, "response"));
});

test("a list says when it is not the whole, and filters narrow it", async () => {
  const { out, err } = await cli.run(["traces", "-n", "3"]);
  expect([out.trim().split("\n").length, err]).toEqual([4, "There may be more. Raise --limit, or give --all.\n"]);
  const { traces } = await cli.json("traces", "-m", "customer=c_81", "--findings", "--since", "1h");
  expect(traces).toMatchObject([{ trace_id: "sample-refund" }]);
  expect((await cli.run(["traces", "--agent", "nobody"])).err).toContain("Agents in use: support.");
});

test.for(["traces --all", "show many", "show many 20", "diff many 0 20", "cache many", "tokens many"])(
  "%s gives the same in small pages, and after a pending answer",
  async (line) => {
    let isPending = true;
    using small = await proxy(service, (url, response) => {
      if (url.searchParams.has("id_prefix")) return;
      url.searchParams.set("max_bytes", line === "show many 20" ? "8000" : "4200");
      if (!isPending) return;
      isPending = false;
      sendJson(response, { analysis: "pending" });
      return true;
    });
    const content = (result) => ({ ...result, viewer_url: undefined });
    const args = line.split(" ");
    const [paged, whole] = await Promise.all([cli.json(...args, "--url", small.url), cli.json(...args)]);
    expect(content(paged)).toEqual(content(whole));
    expect(small.received.filter(({ url }) => url.includes("cursor=")).length).toBeGreaterThan(0);
  },
);

test("captured text sends no control codes, and JSON keeps its value", async () => {
  const lines = [
    "traces codes",
    "show codes",
    "show codes 1",
    "diff codes",
    "cache codes",
    "search needle codes",
    "show codes 1 --json",
  ];
  const outputs = await Promise.all(lines.map((line) => cli.ok(...line.split(" "))));
  for (const output of outputs) {
    expect(output).toContain("\\u001b");
    expect(output.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(JSON.parse(outputs.at(-1)).model_call.messages[1].content).toBe(CODES);
});

test("colour and width follow the environment", async () => {
  const [forced, narrow] = await Promise.all(
    [{ FORCE_COLOR: "1" }, { COLUMNS: "60" }].map((env) => cli.run(["show", "sam"], { env })),
  );
  expect(forced.out).toContain("\u001b[1msample-refund");
  expect(narrow.out).not.toContain("\u001b");
  expect(narrow.out.match(/^ +> Hello.*/m)[0]).toMatch(/^.{59}…$/);
});

test("a closed pipe is quiet", async () => {
  const child = cli.start(["show", "long", "0"]);
  child.stdout.once("data", () => child.stdout.destroy());
  expect(await Promise.all([text(child.stderr), once(child, "close")])).toEqual([
    expect.not.stringMatching(/EPIPE|Error/),
    [0, null],
  ]);
});

test("each failure gets one line, and 2 if the call was wrong", async () => {
  using other = await listen((_, response) => response.end("<html>"));
  const gone = await listen(() => {});
  gone.close();
  const cases = [
    [["traces", "--url", gone.url], 1, `Cannot reach ${gone.url} (ECONNREFUSED)`],
    [["traces", "--url", other.url], 1, "Is it a ctxtrail service?"],
    [["traces", "--url", "localhost:8742"], 2, "must be the service's address"],
    [["traces", "--key", "wrong"], 1, "The key is not valid"],
    [["traces"], 2, "Set CTXTRAIL_KEY", { CTXTRAIL_KEY: "" }],
    [["traces", "--project", ""], 2, "--project is empty"],
    [["traces", "--since", "soon"], 2, "--since"],
    [["show", "list_traces"], 1, `No trace's id starts with "list_traces"`],
    [["show", ""], 2, "is empty"],
    [["show", "sample-refund", "9"], 1, "steps 0 to 4; `ctxtrail show` lists them"],
    [["tokens", "--by", "colour"], 2, "--by must be one of"],
    [["show", "--raw", "--json"], 2, "cannot be used with"],
  ];
  await Promise.all(
    cases.map(async ([args, code, words, env]) => {
      const run = await cli.run(args, { env });
      expect([run.code, run.out, run.err.split("\n")]).toEqual([code, "", [expect.stringContaining(words), ""]]);
    }),
  );
});

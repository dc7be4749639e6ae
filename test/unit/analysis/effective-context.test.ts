// What the model saw, where the provider holds, fills in or edits the request.
import { describe, expect, test } from "vitest";
import { analyse, cacheBreaksOf } from "../../support/analyse.ts";
import { assistant, calls, completion, prose, result, system, user } from "../../support/chat.ts";
import { claude, gpt, runOf, text, URLS } from "../../support/native-runs.ts";

const task = user("Find out which ferries sail to Holm on Sunday, and book two seats on the earliest.");
const rules = prose("rules", 8000);
const brief = ({ alarms }) => alarms.map(({ type, severity, step_index }) => [type, severity, step_index]);
const tagOf = (run, content) => ({ tags: [{ trace_id: run.id, id: "tag", label: "policy", texts: [content] }] });
const labelsOf = ({ shares }) => new Set(shares.map(({ label }) => label));

describe("a thread", () => {
  const cached = (read, written) => ({
    usage: { input_tokens: 5, output_tokens: 9, cache_read_input_tokens: read, cache_creation_input_tokens: written },
  });
  const next = (id, ...messages) => claude.request(messages, { thread: { type: "continue", previous_message_id: id } });
  const thread = (lastUsage) =>
    runOf(
      URLS.anthropic,
      [
        claude.request([task], { system: rules, tools: [claude.tool("read")], cache_control: { type: "ephemeral" } }),
        claude.reply("msg_0", [claude.call("a")], cached(0, 2500)),
      ],
      [next("msg_0", claude.result("a")), claude.reply("msg_1", [claude.call("b")], cached(2500, 80))],
      [next("msg_1", claude.result("b")), claude.reply("msg_2", [text("Booked.")], lastUsage)],
    );

  test("keeps its instructions, tools, tags and cached prefix", async () => {
    const run = thread(cached(2580, 80));
    const analysis = await analyse({ ...run.batch, ...tagOf(run, rules.slice(0, 80)) });
    expect(analysis.findings).toEqual([]);
    const [first, , last] = analysis.summaries;
    expect(last).toMatchObject({
      parent: 1,
      relation: "held",
      tags: { length: 1 },
      cache: { rebilled: 0, stable: 2580 },
    });
    expect(labelsOf(first).difference(labelsOf(last))).toEqual(new Set());
  });

  test("shows a cache miss, though the request repeats nothing", async () => {
    const { summaries } = await analyse(thread(cached(0, 2660)).batch);
    expect(summaries[2].cache).toMatchObject({ miss: "unexplained", rebilled: 2580 });
  });

  test.each(["msg_0", "resp_0"])("is followed in a span that names %s", async (id) => {
    const instructions = id === "msg_0" ? [] : [system(rules)];
    const run = runOf(
      "https://api.example.com",
      [{ messages: [system(rules), task] }, { ...completion(calls(["a", "read", {}])), id }],
      [
        { "previous_response.id": id, messages: [...instructions, result("a", "07:40")] },
        completion(assistant("Done.")),
      ],
    );
    const analysis = await analyse(run.batch);
    expect(analysis.summaries[1].relation).toBe("held");
    expect(brief(analysis)).toEqual([]);
  });
});

describe("an item reference", () => {
  const answer = gpt.message("msg_a", prose("answer", 6000));
  const chat = (history) =>
    runOf(
      URLS.responses,
      [gpt.request([task]), gpt.reply("resp_0", [answer])],
      [
        gpt.request([task, ...history, user("And on Monday?")]),
        gpt.reply("resp_1", [gpt.message("msg_b", "At nine.")]),
      ],
    );

  test.each([{ type: "item_reference", id: "msg_a" }, { id: "msg_a" }])("%j counts as its item", async (reference) => {
    const referring = await analyse(chat([reference]).batch);
    const inline = await analyse(chat([answer]).batch);
    expect(referring.findings).toEqual([]);
    expect(referring.summaries[1].shares).toEqual(inline.summaries[1].shares);
  });

  test("that no stored reply has is unseen context, and no loss", async () => {
    const analysis = await analyse(chat([{ type: "item_reference", id: "msg_other" }]).batch);
    expect(analysis.summaries[1].hasHeldContext).toBe(true);
    expect(brief(analysis)).toEqual([]);
  });
});

describe("a deferred tool", () => {
  const marker = { cache_control: { type: "ephemeral" } };
  const turns = [task, assistant("Which Sunday do you mean, this one or the next?"), user("This one.")];
  const said = turns[1].content;
  const formats = {
    anthropic: (messages, defer_loading, names) => [
      claude.request(messages, {
        ...marker,
        system: rules,
        tools: names.map((name) => claude.tool(name, { defer_loading })),
      }),
      claude.reply("msg", [text(said)]),
    ],
    responses: (messages, defer_loading, names) => [
      gpt.request(messages, {
        instructions: rules,
        tools: [{ type: "namespace", name: "sea", tools: names.map((name) => gpt.tool(name, { defer_loading })) }],
      }),
      gpt.reply("resp", [gpt.message(undefined, said)]),
    ],
    aiSdk: (messages, deferLoading, names) => [
      {
        prompt: [{ ...system(rules), providerOptions: { anthropic: { cacheControl: {} } } }, ...messages],
        tools: names.map((name) => ({ ...gpt.tool(name), providerOptions: { anthropic: { deferLoading } } })),
      },
      { finishReason: "stop", content: [text(said)] },
    ],
  };

  test.each(Object.keys(formats))("can be added without breaking the cache, in %s", async (format) => {
    const breaks = async (isDeferred) => {
      const call = formats[format];
      const run = runOf(URLS[format], call([task], isDeferred, ["read"]), call(turns, isDeferred, ["book", "read"]));
      return cacheBreaksOf(await analyse(run.batch));
    };
    expect(await breaks(true)).toEqual([]);
    expect(await breaks(false)).toMatchObject([{ causes: [{ kind: "tools_changed" }] }]);
  });

  test("leaves the other functions of its namespace offered", async () => {
    const tools = [{ type: "namespace", name: "sea", tools: [gpt.tool("a", { defer_loading: true }), gpt.tool("b")] }];
    const run = runOf(URLS.responses, [gpt.request([task], { tools }), gpt.reply("resp", [gpt.message("m", said)])]);
    expect((await analyse(run.batch)).findings).toMatchObject([
      { type: "dead_tool_schema", evidence: { tools: ["b"] } },
    ]);
  });
});

describe("compaction by the provider", () => {
  const history = [task, assistant([claude.call("a")]), claude.result("a", prose("long", 4000))];
  const compacted = (content) => {
    const reply = [{ type: "compaction", content }, text("There is a boat at 07:40, with seats.")];
    return runOf(
      URLS.anthropic,
      [claude.request(history, { system: rules }), claude.reply("msg_0", reply)],
      [
        claude.request([...history, assistant(reply), user("Go on.")], { system: rules }),
        claude.reply("msg_1", [text("Ok.")]),
      ],
    );
  };

  test.each([
    ["keeps the task is low", `The user asked: ${task.content}`, [["dropped_message", "low", 1]]],
    [
      "loses the task is high",
      "We read a long page and it was all about the weather.",
      [["dropped_message", "high", 1]],
    ],
    ["failed changes nothing", null, []],
  ])("that %s, though the client still sends the history", async (_name, summary, expected) => {
    expect(brief(await analyse(compacted(summary).batch))).toEqual(expected);
  });

  const item = { type: "compaction", id: "cmp_0", encrypted_content: "A".repeat(300) };
  const input = [task, gpt.call("a"), gpt.result("a")];
  test.each([
    [
      "/responses/compact",
      [
        gpt.request(input),
        { object: "response.compaction", output: [task, item] },
        { url: `${URLS.responses}/compact` },
      ],
    ],
    [
      "a trigger",
      [gpt.request([...input, { type: "compaction_trigger" }], { instructions: rules }), gpt.reply("resp_1", [item])],
    ],
  ])("through %s is one low finding", async (_name, compaction) => {
    const run = runOf(
      URLS.responses,
      [gpt.request([task], { instructions: rules }), gpt.reply("resp_0", [gpt.call("a")])],
      compaction,
      [gpt.request([task, item], { instructions: rules }), gpt.reply("resp_2", [gpt.message("m", "Booked.")])],
    );
    expect(brief(await analyse(run.batch))).toEqual([["dropped_message", "low", 2]]);
  });

  test("that a span only flags is not taken for a lost task", async () => {
    const messages = [system(rules), task, calls(["a", "read", {}]), result("a", prose("page"))];
    const flagged = (more) =>
      runOf(
        "https://api.example.com",
        [{ messages }, completion(calls(["b", "read", { n: 2 }]))],
        [
          { ...more, messages: [system(rules), user("Go on."), calls(["b", "read", { n: 2 }]), result("b", "ok")] },
          completion(assistant("Done.")),
        ],
      );
    expect(brief(await analyse(flagged({ "conversation.compacted": true }).batch))).toEqual([
      ["dropped_message", "low", 1],
    ]);
    expect(brief(await analyse(flagged({}).batch))).toEqual([["dropped_message", "high", 1]]);
  });
});

describe("what the provider takes out", () => {
  test("cleared results are reported, and only those of tools that are not spared go from the shares", async () => {
    const messages = [
      task,
      assistant([claude.call("a", "notes")]),
      claude.result("a"),
      assistant([claude.call("b")]),
      claude.result("b"),
    ];
    const run = runOf(URLS.anthropic, [
      claude.request(messages, { context_management: { edits: [{ exclude_tools: ["notes"] }] } }),
      claude.reply("msg", [text("Done.")], {
        context_management: { applied_edits: [{ cleared_tool_uses: 1, cleared_input_tokens: 12_000 }] },
      }),
    ]);
    const { alarms, summaries } = await analyse(run.batch);
    expect(alarms).toMatchObject([
      { severity: "low", detail: expect.stringMatching(/1 old tool result.*12,000 tokens/) },
    ]);
    expect(summaries[0].shares.filter(({ role }) => role === "tool").map(({ tool }) => tool)).toEqual(["notes"]);
  });

  test("dropped thinking is counted by turn", async () => {
    const input_transformations = [0, 1].map((at) => ({ type: "thinking_dropped", path: `messages.1.content.${at}` }));
    const run = runOf(URLS.anthropic, [
      claude.request([task]),
      claude.reply("m", [text("Ok.")], { input_transformations }),
    ]);
    expect((await analyse(run.batch)).alarms[0].detail).toMatch(
      /the thinking of 1 turn before the model read the request\.$/,
    );
  });

  test("a system message with clear_at counts until the user's next, and changes of tools are no fault", async () => {
    const note = { ...system(prose("note", 2000)), clear_at: "next_user_message" };
    const changes = system([
      { type: "tool_addition", tool: { type: "tool_definition", definition: claude.tool("book") } },
      { type: "tool_removal", tool: { type: "tool_reference", name: "read" } },
    ]);
    const setup = { system: rules, tools: [claude.tool("read")], cache_control: { type: "ephemeral" } };
    const run = runOf(
      URLS.anthropic,
      [claude.request([task, note], setup), claude.reply("msg_0", [claude.call("a")])],
      [
        claude.request([task, note, assistant([claude.call("a")]), claude.result("a"), changes], setup),
        claude.reply("msg_1", [text("Done.")]),
      ],
    );
    const analysis = await analyse({ ...run.batch });
    expect(brief(analysis)).toEqual([]);
    const [before, after] = analysis.summaries.map(({ shares }) =>
      shares.find(({ role, tool }) => role === "system" && !tool),
    );
    expect(before.tokens - after.tokens).toBeGreaterThan(300);
    expect(analysis.summaries[1].shares).toContainEqual(
      expect.objectContaining({ label: "tool_schema", tool: "book" }),
    );
  });

  test("automatic truncation is reported only if the input did not fit", async () => {
    const alarms = async (context_window) => {
      const request = gpt.request([task, user(prose("book", 40_000))], { truncation: "auto" });
      const run = runOf(URLS.responses, [
        request,
        gpt.reply("r", [gpt.message("m", "Ok.")], { usage: { input_tokens: 3000 } }),
      ]);
      const analysis = await analyse(run.batch, { overrides: { "gpt-5": { context_window } } });
      return analysis.alarms.filter(({ evidence }) => evidence.path === "truncation");
    };
    expect(await alarms(4000)).toMatchObject([{ type: "dropped_message", severity: "medium" }]);
    expect(await alarms(400_000)).toEqual([]);
  });
});

describe("reasoning inside a tool loop", () => {
  const thinking = { type: "thinking", thinking: "Look it up.", signature: "c2ln" };
  const chatCall = calls(["a", "read", {}]);
  const chat = (turn) => ({ model: "m", messages: turn ? [task, turn, result("a", "07:40")] : [task] });
  const geminiCall = { functionCall: { name: "read", args: {} } };
  const converseCall = { toolUse: { toolUseId: "a", name: "read", input: {} } };
  const sdkCall = { type: "tool-call", toolCallId: "a", toolName: "read", input: {} };
  const cases = {
    anthropic: {
      turns: [[thinking, claude.call("a")], [claude.call("a")]],
      request: (turn) => claude.request(turn ? [task, assistant(turn), claude.result("a")] : [task]),
      reply: (turn) => claude.reply("msg", turn),
    },
    responses: {
      turns: [[{ type: "reasoning", encrypted_content: "c2ln" }, gpt.call("a")], [gpt.call("a")]],
      request: (turn) => gpt.request(turn ? [task, ...turn, gpt.result("a")] : [task]),
      reply: (turn) => gpt.reply("resp", turn),
    },
    chat: {
      turns: [{ ...chatCall, reasoning_details: [{ data: "c2ln" }] }, chatCall],
      request: chat,
      reply: completion,
    },
    gemini: {
      turns: [[{ ...geminiCall, thought_signature: "c2ln" }], [geminiCall]],
      request: (parts) => ({
        contents: [
          { role: "user", parts: [{ text: task.content }] },
          ...(parts
            ? [{ role: "model", parts }, { parts: [{ functionResponse: { name: "read", response: { at: 7 } } }] }]
            : []),
        ],
      }),
      reply: (parts) => ({ candidates: [{ content: { parts }, finishReason: "STOP" }] }),
    },
    converse: {
      turns: [
        [{ reasoningContent: { reasoningText: { text: "Hm.", signature: "c2ln" } } }, converseCall],
        [converseCall],
      ],
      request: (turn) => ({
        messages: [
          user([{ text: task.content }]),
          ...(turn ? [assistant(turn), user([{ toolResult: { toolUseId: "a", content: [{ text: "07:40" }] } }])] : []),
        ],
      }),
      reply: (content) => ({ output: { message: { content } }, stopReason: "tool_use" }),
    },
    aiSdk: {
      turns: [
        [{ type: "reasoning", text: "Hm.", providerOptions: { anthropic: { signature: "c2ln" } } }, sdkCall],
        [sdkCall],
      ],
      request: (turn) => ({
        prompt: turn
          ? [
              task,
              assistant(turn),
              { role: "tool", content: [{ ...sdkCall, type: "tool-result", output: { value: "07:40" } }] },
            ]
          : [task],
      }),
      reply: (content) => ({ content, finishReason: "tool-calls" }),
    },
  };

  test.each(Object.keys(cases))("is missed when it is dropped, and only then, in %s", async (format) => {
    const { turns, request, reply } = cases[format];
    const [whole, stripped] = turns;
    const alarms = async (replayed) =>
      brief(await analyse(runOf(URLS[format], [request(), reply(whole)], [request(replayed)]).batch));
    expect(await alarms(whole)).toEqual([]);
    expect(await alarms(stripped)).toEqual([["dropped_message", "medium", 1]]);
  });
});

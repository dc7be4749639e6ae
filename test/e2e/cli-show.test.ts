import { expect, test } from "vitest";
import { assistant, calls, result, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

async function shown(run) {
  await service.store(run.batch);
  return cli.ok("show", run.id, "latest");
}

const [THOUGHT, SEAL] = ["First this.\nThen that.", "Zm9v".repeat(300)];

test.for([
  [
    "https://api.anthropic.com/v1/messages",
    "messages",
    assistant([{ type: "thinking", signature: SEAL, thinking: THOUGHT }]),
  ],
  [
    "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/converse",
    "messages",
    assistant([{ reasoningContent: { reasoningText: { signature: SEAL, text: THOUGHT } } }]),
  ],
  [
    "https://api.openai.com/v1/responses",
    "input",
    { type: "reasoning", encrypted_content: SEAL, summary: [{ type: "summary_text", text: THOUGHT }] },
  ],
  [
    "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent",
    "contents",
    { role: "model", parts: [{ text: THOUGHT, thoughtSignature: SEAL }] },
  ],
])("reasoning reads as text, without its seal: %s", async ([url, field, message]) => {
  const out = await shown(new Run(newId()).step([], undefined, { url, request: { [field]: [message] } }));
  expect(out).toMatch(/ First this\.\n +Then that\.\n +\w+: \[1,200 characters\]\n/);
});

test("several choices stay apart, and empty lists are left out", async () => {
  const choices = ["Yes", "No"].map((text) => ({ message: { ...assistant(text), annotations: [] } }));
  const out = await shown(new Run(newId()).step([user("Well?")], undefined, { response: { choices } }));
  expect(out).toContain("\n  choice 0:\n    Yes\n  choice 1:\n    No\n");
});

test("so do Gemini's candidates", async () => {
  const candidates = ["Yes", "No"].map((text) => ({ content: { role: "model", parts: [{ text }] } }));
  const out = await shown(new Run(newId()).step([user("Well?")], undefined, { response: { candidates } }));
  expect(out).toContain("\n  choice 0:\n    Yes\n  choice 1:\n    No\n");
});

test("what a tool threw, and a result that no request took, are shown", async () => {
  const [ask, call] = [user("Look"), calls(["c", "find", {}])];
  const run = new Run(newId())
    .step([ask], call)
    .tool("find", {}, undefined, { tool_call_id: "c", error: "Timed out" })
    .step([ask, call, result("c", "Sorry")], calls(["d", "count", {}]))
    .tool("count", {}, "Forty-two", { tool_call_id: "d" });
  expect(await shown(run)).toMatch(
    /find threw this:\n.*Timed out[^]*count returned this, and no request holds it:\n {2}Forty-two/,
  );
});

test("a name with a line break stays in the heading", async () => {
  const out = await shown(new Run(newId()).step([user("Hi")], assistant("Yes"), { params: { model: "a\nb" } }));
  expect(out.split("\n")[0]).toContain("a\\nb");
});

test("a message keeps its own role, its other fields, and the ids that pair a call with its result", async () => {
  const image = { type: "image_url", image_url: { url: `data:image/png;base64,${SEAL}`, detail: "low" } };
  const messages = [
    { role: "developer", content: "Be brief." },
    { ...user([{ type: "text", text: "Look", cache_control: { type: "ephemeral" } }, image]), name: "ada" },
    calls(["c1", "find", { order: 1 }]),
    result("c1", "In Leeds"),
  ];
  const out = await shown(new Run(newId()).step(messages, assistant("Yes"), { params: { temperature: 0.5 } }));
  expect(out.replace(/sha256 \w+/, "sha256")).toContain(`
temperature=0.5

developer message 0
  Be brief.

user message 1
  name: ada
  Look
  cache_control: {"type":"ephemeral"}
  [image/png, 900 bytes, sha256]
  detail: low

assistant message 2
  → find({"order":1})  id: c1

tool message 3
  ← result  id: c1
  In Leeds
`);
});

test("a citation stays whole, even if the text happens to hold some of it", async () => {
  const annotations = [{ type: "url_citation", title: "Leeds", url: "https://example.com/" }];
  const content = [{ type: "output_text", text: "It is in Leeds.", annotations }];
  const request = { input: [assistant(content)] };
  const out = await shown(
    new Run(newId()).step([], undefined, { url: "https://api.openai.com/v1/responses", request }),
  );
  expect(out).toContain(`\n  It is in Leeds.\n  annotations: ${JSON.stringify(annotations)}\n`);
});

test("an encrypted compaction is given as its length", async () => {
  const request = { input: [{ type: "compaction", encrypted_content: SEAL }] };
  const out = await shown(
    new Run(newId()).step([], undefined, { url: "https://api.openai.com/v1/responses", request }),
  );
  expect(out).toMatch(/compaction:\n[^]*encrypted_content: \[1,200 characters\]/);
});

test("a step that cannot be parsed still shows its response", async () => {
  const run = new Run(newId()).step([], undefined, { request: "not json", status: 502, response: "Bad gateway" });
  expect(await shown(run)).toContain("\nresponse\n  Bad gateway\n");
});

test("a message too large for a page is whole", async () => {
  const out = await shown(new Run(newId()).step([user(`${"word ".repeat(500_000)}end`)], assistant("Yes")));
  expect(out).toContain("word end\n");
});

test("diff reads a prompt and messages in the format that the step's URL names", async () => {
  const url = "https://api.anthropic.com/v1/messages";
  const thought = assistant([{ type: "thinking", thinking: THOUGHT, signature: SEAL }]);
  const prompt = (rule) => [{ type: "text", text: `Be brief.\n${rule}` }];
  const run = new Run(newId())
    .step([], undefined, { url, request: { system: prompt("Be kind."), messages: [user("Hi")] } })
    .step([], undefined, { url, request: { system: prompt("Be firm."), messages: [user("Hi"), thought] } });
  await service.store(run.batch);
  expect(await cli.ok("diff", run.id, "0", "1")).toContain(`
@@ system changed @@
 Be brief.
-Be kind.
+Be firm.
@@ message 1 assistant added @@
+reasoning:
+  First this.
+  Then that.
+  signature: [1,200 characters]
`);
});

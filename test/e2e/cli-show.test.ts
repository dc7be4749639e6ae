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

// Real provider clients making every kind of call. It runs in Node, and bundled inside a Worker.
import Anthropic from "@anthropic-ai/sdk";
import OpenAI from "openai";

export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const AWKWARD = 'Grüße, 世界 👩‍👩‍👧 "quoted" \\ \u0000 \u2028 \ud83d';

async function drain(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

/** Returns what the clients gave back. */
export async function makeCalls(providerUrl, wrap = (client) => client) {
  const openai = wrap(
    new OpenAI({ baseURL: `${providerUrl}/v1`, apiKey: "sk-secret-openai", defaultQuery: { key: "secret-in-url" } }),
  );
  const anthropic = wrap(new Anthropic({ baseURL: providerUrl, apiKey: "sk-secret-anthropic" }));
  const model = "test-model";
  const messages = [{ role: "user", content: AWKWARD }];
  const parameters = { type: "object", properties: { n: { type: "number" } } };
  const image = `data:image/png;base64,${PNG}`;
  const chatParts = [
    { type: "text", text: "Look" },
    { type: "image_url", image_url: { url: image, detail: "low" } },
  ];
  const claude = {
    model,
    max_tokens: 100,
    system: [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }],
    tools: [{ name: "count", input_schema: parameters }],
    messages: [
      {
        role: "user",
        content: [
          { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
          { type: "text", text: AWKWARD },
        ],
      },
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "Hm.", signature: "c2ln" },
          { type: "tool_use", id: "t1", name: "count", input: { n: 1 } },
        ],
      },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "t1", content: [{ type: "text", text: "1" }] }] },
    ],
  };
  const input = [
    {
      role: "user",
      content: [
        { type: "input_text", text: AWKWARD },
        { type: "input_image", image_url: image },
      ],
    },
  ];
  return [
    await openai.chat.completions.create({ model, messages, temperature: 0.1 + 0.2 }),
    await openai.chat.completions.create({
      model,
      messages,
      tools: [{ type: "function", function: { name: "count", parameters } }],
    }),
    await openai.chat.completions.create({ model, messages: [...messages, { role: "user", content: chatParts }] }),
    await drain(await openai.chat.completions.create({ model, messages, stream: true })),
    await openai.chat.completions.create({ model: "flaky", messages }),
    await openai.responses.create({ model, instructions: "Be brief.", input, unknown_field: { a: [1] } }),
    await drain(await openai.responses.create({ model, input: AWKWARD, stream: true })),
    (await openai.models.list()).data,
    await anthropic.messages.create(claude),
    await anthropic.messages.stream(claude).finalText(),
    await drain(await anthropic.messages.create({ ...claude, model: "flaky", stream: true })),
  ];
}

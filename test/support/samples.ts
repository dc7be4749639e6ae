// A valid call in each wire format, with as many kinds of content as the format has, and its reply whole and streamed.
import { calls, CHAT_URL, completion, prose, result, schema, system, user } from "./chat.ts";
import { sse, WIRES } from "./wire.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const IMAGE_URL = `data:image/png;base64,${PNG}`;
const [RULES, TASK] = [prose("rules"), prose("task")];
export const FOUND = prose("found");
const args = { stops: [{ city: "Oslo" }] };
const reply = { thought: "Hm.", text: "Looking.", args };
const cut = (text) => [text.slice(0, 3), text.slice(3)];
const repliesOf = (...names) =>
  names.flatMap((name) => [JSON.stringify(WIRES[name].whole(reply)), WIRES[name].stream(reply, cut)]);

const chatUsage = { prompt_tokens: 30, completion_tokens: 7, prompt_tokens_details: { cached_tokens: 20 } };
const chunk = (delta, finish_reason) => ({
  object: "chat.completion.chunk",
  choices: [{ index: 0, delta, finish_reason }],
});
const chat = {
  url: CHAT_URL,
  request: {
    model: "gpt-4o",
    max_tokens: 100,
    tools: [schema("find")],
    messages: [
      system(RULES),
      user([
        { type: "text", text: TASK },
        { type: "image_url", image_url: { url: IMAGE_URL, detail: "low" } },
      ]),
      calls(["c0", "find", args]),
      result("c0", FOUND),
    ],
  },
  replies: [
    JSON.stringify(completion(calls(["c1", "find", args]), { usage: chatUsage })),
    sse([
      chunk({ role: "assistant", content: "Looking.", reasoning_content: "Hm." }),
      chunk({ tool_calls: [{ index: 0, id: "c1", function: { name: "find", arguments: "{" } }] }),
      chunk({ tool_calls: [{ index: 0, function: { arguments: "}" } }] }),
      { ...chunk({}, "length"), usage: chatUsage },
    ]),
    JSON.stringify({ error: { type: "invalid_request_error", code: "context_length_exceeded", message: "Too long." } }),
    ...repliesOf("Workers AI"),
  ],
};

const call = { type: "function_call", id: "f1", call_id: "c0", name: "find", arguments: JSON.stringify(args) };
const said = { type: "message", id: "m1", role: "assistant", content: [{ type: "output_text", text: "Looking." }] };
const thought = { type: "reasoning", id: "r", summary: [{ type: "summary_text", text: "Hm." }] };
const response = {
  object: "response",
  id: "resp_1",
  status: "completed",
  output: [thought, said, call],
  usage: { input_tokens: 30, output_tokens: 7, input_tokens_details: { cached_tokens: 20 } },
};
const responses = {
  url: "https://api.openai.com/v1/responses",
  request: {
    model: "gpt-5",
    instructions: RULES,
    previous_response_id: "resp_1",
    tools: [{ type: "function", name: "find", parameters: {} }],
    input: [
      user([
        { type: "input_text", text: TASK },
        { type: "input_image", image_url: IMAGE_URL },
      ]),
      thought,
      call,
      { type: "function_call_output", call_id: "c0", output: FOUND },
    ],
  },
  replies: [
    JSON.stringify(response),
    ...[[], [{ type: "response.completed", response }]].map((end) =>
      sse([
        { type: "response.created", response: { ...response, status: "in_progress", output: [] } },
        { type: "response.output_item.added", output_index: 0, item: { ...said, content: [] } },
        { type: "response.output_text.delta", output_index: 0, content_index: 0, delta: "Looking." },
        { type: "response.output_item.added", output_index: 1, item: { ...call, arguments: "" } },
        { type: "response.function_call_arguments.delta", output_index: 1, delta: "{}" },
        ...end,
      ]),
    ),
  ],
};

const marker = { cache_control: { type: "ephemeral", ttl: "1h" } };
const anthropic = {
  url: "https://api.anthropic.com/v1/messages",
  request: {
    model: "claude-sonnet-4-5",
    max_tokens: 100,
    system: [{ type: "text", text: RULES, ...marker }],
    tools: [{ name: "find", input_schema: {} }],
    messages: [
      user([
        { type: "text", text: TASK },
        { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } },
      ]),
      {
        role: "assistant",
        content: [
          { type: "thinking", thinking: "Hm.", signature: "c2ln" },
          { type: "tool_use", id: "c0", name: "find", input: args },
        ],
      },
      user([{ type: "tool_result", tool_use_id: "c0", content: [{ type: "text", text: FOUND }], ...marker }]),
    ],
  },
  replies: [
    ...repliesOf("Claude on Bedrock"),
    sse([
      { type: "message_start", message: { type: "message", usage: { input_tokens: 9, cache_read_input_tokens: 20 } } },
      { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "Hm." } },
      { type: "content_block_delta", index: 0, delta: { type: "citations_delta", citation: {} } },
      { type: "message_delta", delta: { stop_reason: "max_tokens" }, usage: { output_tokens: 7 } },
      { type: "message_stop" },
    ]),
  ],
};

const gemini = {
  url: "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent",
  request: {
    tools: [{ functionDeclarations: [{ name: "find" }] }],
    generationConfig: { maxOutputTokens: 100 },
    systemInstruction: { parts: [{ text: RULES }] },
    contents: [
      { parts: [{ text: TASK }, { inlineData: { mimeType: "image/png", data: PNG } }] },
      { role: "model", parts: [{ functionCall: { name: "find", args } }] },
      { role: "user", parts: [{ functionResponse: { name: "find", response: { output: FOUND } } }] },
    ],
  },
  replies: repliesOf("Gemini, as events", "Vertex, as an array with streamed arguments"),
};

const converse = {
  url: "https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-pro-v1%3A0/converse",
  request: {
    toolConfig: { tools: [{ toolSpec: { name: "find" } }] },
    system: [{ text: RULES }, { cachePoint: { type: "default" } }],
    messages: [
      user([{ text: TASK }, { image: { format: "png", source: { bytes: PNG } } }]),
      { role: "assistant", content: [{ toolUse: { toolUseId: "c0", name: "find", input: args } }] },
      user([{ toolResult: { toolUseId: "c0", content: [{ text: FOUND }, { json: args }] } }]),
    ],
  },
  replies: repliesOf("Converse"),
};

const named = { toolCallId: "c0", toolName: "find" };
const gateway = {
  url: "https://ai-gateway.vercel.sh/v4/ai/language-model/anthropic/claude-sonnet-4-5",
  request: {
    tools: [{ type: "function", name: "find", inputSchema: {} }],
    prompt: [
      { ...system(RULES), providerOptions: { anthropic: { cacheControl: { type: "ephemeral" } } } },
      user([
        { type: "text", text: TASK },
        { type: "file", mediaType: "image/png", data: { type: "data", data: PNG } },
      ]),
      { role: "assistant", content: [{ type: "tool-call", ...named, input: args }] },
      { role: "tool", content: [{ type: "tool-result", ...named, output: { type: "text", value: FOUND } }] },
    ],
  },
  replies: repliesOf("the Vercel gateway"),
};

export const SAMPLES = [chat, responses, anthropic, gemini, converse, gateway];

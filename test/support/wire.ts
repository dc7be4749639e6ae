// One reply, as each provider would send it whole, and as it would stream it in pieces.
import { crc32 } from "node:zlib";

export const sse = (events) => events.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`).join("");

const uint32 = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();

/** One frame of an AWS event stream, with string headers. */
export function frame(headers, payload) {
  const head = Buffer.concat(
    Object.entries(headers).flatMap(([name, value]) => [
      Buffer.of(name.length),
      Buffer.from(name),
      Buffer.of(7, 0, value.length),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const lengths = Buffer.concat([uint32(head.length + body.length + 16), uint32(head.length)]);
  const message = Buffer.concat([lengths, uint32(crc32(lengths)), head, body]);
  return Buffer.concat([message, uint32(crc32(message))]);
}

export const event = (type, payload) =>
  frame({ ":message-type": "event", ":event-type": type }, { ...payload, p: "abc" });

// A reply is { thought, text, args }. `cut` splits a string into pieces.
const geminiEnd = {
  usageMetadata: { promptTokenCount: 30, candidatesTokenCount: 5, thoughtsTokenCount: 2, totalTokenCount: 37 },
  modelVersion: "gemini-2.5-flash",
};
const geminiBody = (parts, more) => ({ candidates: [{ content: { role: "model", parts }, ...more }] });
const geminiWhole = ({ thought, text, args }) => ({
  ...geminiBody(
    [{ text: thought, thought: true }, { text, thoughtSignature: "c2ln" }, { functionCall: { name: "find", args } }],
    { finishReason: "STOP" },
  ),
  ...geminiEnd,
});
const geminiChunks = ({ thought, text }, cut, callParts) => [
  ...[
    ...cut(thought).map((piece) => ({ text: piece, thought: true })),
    ...cut(text).map((piece) => ({ text: piece })),
    { text: "", thoughtSignature: "c2ln" },
    ...callParts,
  ].map((part) => ({ ...geminiBody([part]), usageMetadata: { trafficType: "ON_DEMAND" } })),
  { ...geminiBody([{ text: "" }], { finishReason: "STOP" }), ...geminiEnd },
];

const converseUsage = { inputTokens: 10, cacheReadInputTokens: 20, outputTokens: 7, totalTokens: 37 };
const sdkEnd = {
  finishReason: { unified: "tool-calls", raw: "tool_use" },
  usage: { inputTokens: { total: 30, noCache: 10, cacheRead: 20 }, outputTokens: { total: 7 } },
};
const sdkCall = (args) => ({ type: "tool-call", toolCallId: "c1", toolName: "find", input: JSON.stringify(args) });
const chatUsage = { prompt_tokens: 30, completion_tokens: 7, total_tokens: 37 };

export const WIRES = {
  "Gemini, as events": {
    whole: geminiWhole,
    stream: (reply, cut) => sse(geminiChunks(reply, cut, [{ functionCall: { name: "find", args: reply.args } }])),
  },
  "Vertex, as an array with streamed arguments": {
    whole: geminiWhole,
    stream: (reply, cut) =>
      JSON.stringify(
        geminiChunks(reply, cut, [
          { functionCall: { name: "find", willContinue: true } },
          ...cut(reply.args.stops[0].city).map((stringValue) => ({
            functionCall: { partialArgs: [{ jsonPath: "$.stops[0].city", stringValue }], willContinue: true },
          })),
          { functionCall: {} },
        ]),
        null,
        1,
      ),
  },
  Converse: {
    whole: ({ thought, text, args }) => ({
      output: {
        message: {
          role: "assistant",
          content: [
            { reasoningContent: { reasoningText: { text: thought, signature: "c2ln" } } },
            { text },
            { toolUse: { toolUseId: "c1", name: "find", input: args } },
          ],
        },
      },
      stopReason: "tool_use",
      usage: converseUsage,
    }),
    stream({ thought, text, args }, cut) {
      const delta = (contentBlockIndex, value) => event("contentBlockDelta", { contentBlockIndex, delta: value });
      return Buffer.concat([
        event("messageStart", { role: "assistant" }),
        ...cut(thought).map((piece) => delta(0, { reasoningContent: { text: piece } })),
        delta(0, { reasoningContent: { signature: "c2ln" } }),
        ...cut(text).map((piece) => delta(1, { text: piece })),
        event("contentBlockStart", { contentBlockIndex: 2, start: { toolUse: { toolUseId: "c1", name: "find" } } }),
        ...cut(JSON.stringify(args)).map((input) => delta(2, { toolUse: { input } })),
        event("messageStop", { stopReason: "tool_use" }),
        event("metadata", { usage: converseUsage }),
      ]);
    },
  },
  "Claude on Bedrock": {
    whole: ({ text, args }) => ({
      type: "message",
      content: [
        { type: "text", text },
        { type: "tool_use", id: "c1", name: "find", input: args },
      ],
      stop_reason: "tool_use",
      usage: { input_tokens: 30, output_tokens: 7 },
    }),
    stream({ text, args }, cut) {
      const delta = (index, value) => ({ type: "content_block_delta", index, delta: value });
      const events = [
        { type: "message_start", message: { type: "message", usage: { input_tokens: 30, output_tokens: 1 } } },
        { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
        ...cut(text).map((piece) => delta(0, { type: "text_delta", text: piece })),
        { type: "content_block_start", index: 1, content_block: { type: "tool_use", id: "c1", name: "find" } },
        ...cut(JSON.stringify(args)).map((partial_json) => delta(1, { type: "input_json_delta", partial_json })),
        { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 7 } },
      ];
      return Buffer.concat(
        events.map((each) => event("chunk", { bytes: Buffer.from(JSON.stringify(each)).toString("base64") })),
      );
    },
  },
  "the Vercel gateway": {
    whole: ({ thought, text, args }) => ({
      content: [{ type: "reasoning", text: thought }, { type: "text", text }, sdkCall(args)],
      response: { id: "r1", modelId: "claude-sonnet-4-5" },
      warnings: [],
      ...sdkEnd,
    }),
    stream({ thought, text, args }, cut) {
      const part = (kind, id, whole, start) => [
        { type: `${kind}-start`, id, ...start },
        ...cut(whole).map((delta) => ({ type: `${kind}-delta`, id, delta })),
        { type: `${kind}-end`, id },
      ];
      return sse([
        { type: "stream-start", warnings: [] },
        { type: "response-metadata", id: "r1", modelId: "claude-sonnet-4-5" },
        ...part("reasoning", "0", thought),
        ...part("text", "0", text),
        ...part("tool-input", "c1", JSON.stringify(args), { toolName: "find" }),
        sdkCall(args),
        { type: "finish", ...sdkEnd },
      ]);
    },
  },
  "Workers AI": {
    whole: ({ text, args }) => ({ response: text, tool_calls: [{ name: "find", arguments: args }], usage: chatUsage }),
    stream: ({ text, args }, cut) =>
      `${sse([
        ...cut(text).map((response) => ({ response, p: "abc" })),
        { response: null, tool_calls: [{ name: "find", arguments: args }] },
        { response: "", usage: chatUsage },
      ])}data: [DONE]\n\n`,
  },
};

// A model provider on loopback that speaks three wire formats, and keeps the bytes that it receives.
import { listen, sendJson } from "./loopback.ts";

export const WORDS = ["one ", "two ", "three ", "four ", "five ", "six ", "seven ", "eight ", "nine ", "ten ✓"];
export const ANSWER = WORDS.join("");

export const sse = (events) =>
  events.map(
    (event) =>
      `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`,
  );

const chatUsage = { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 };

/** It calls the first tool until it has been given two results. */
function chatMessage({ tools, messages }) {
  const results = messages.filter((message) => message.role === "tool").length;
  if (!tools || results >= 2) return { role: "assistant", content: ANSWER };
  const call = {
    id: `call_${results}`,
    type: "function",
    function: { name: tools[0].function.name, arguments: `{"n":${results}}` },
  };
  return { role: "assistant", content: null, tool_calls: [call] };
}

function chat(request) {
  const message = chatMessage(request);
  const finish_reason = message.tool_calls ? "tool_calls" : "stop";
  const head = { id: "chatcmpl-1", created: 1, model: request.model };
  const chunk = (choices, more = {}) => ({ ...head, object: "chat.completion.chunk", choices, ...more });
  const deltas = message.tool_calls
    ? [{ tool_calls: [{ index: 0, ...message.tool_calls[0] }] }]
    : WORDS.map((content) => ({ content }));
  return {
    body: { ...head, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage: chatUsage },
    events: [
      ...deltas.map((delta, at) =>
        chunk([{ index: 0, delta: at ? delta : { role: "assistant", ...delta }, finish_reason: null }]),
      ),
      chunk([{ index: 0, delta: {}, finish_reason }]),
      ...(request.stream_options?.include_usage ? [chunk([], { usage: chatUsage })] : []),
      "[DONE]",
    ],
  };
}

function responses({ model }) {
  const item = {
    type: "message",
    id: "msg_1",
    role: "assistant",
    status: "completed",
    content: [{ type: "output_text", text: ANSWER, annotations: [] }],
  };
  const usage = { input_tokens: 20, output_tokens: 10, total_tokens: 30 };
  const body = { id: "resp_1", object: "response", model, status: "completed", output: [item], usage };
  const place = { item_id: "msg_1", output_index: 0, content_index: 0 };
  return {
    body,
    events: [
      { type: "response.created", response: { ...body, status: "in_progress", output: [], usage: null } },
      { type: "response.output_item.added", output_index: 0, item: { ...item, content: [] } },
      { type: "response.content_part.added", ...place, part: { ...item.content[0], text: "" } },
      ...WORDS.map((delta) => ({ type: "response.output_text.delta", ...place, delta })),
      { type: "response.completed", response: body },
    ],
  };
}

export function anthropic({ model }, usage = { input_tokens: 20 }) {
  const head = { id: "msg_1", type: "message", role: "assistant", model };
  return {
    body: {
      ...head,
      content: [{ type: "text", text: ANSWER }],
      stop_reason: "end_turn",
      usage: { ...usage, output_tokens: 10 },
    },
    events: [
      {
        type: "message_start",
        message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
      },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      ...WORDS.map((text) => ({ type: "content_block_delta", index: 0, delta: { type: "text_delta", text } })),
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { output_tokens: 10 } },
      { type: "message_stop" },
    ],
  };
}

/**
 * A request's model chooses a misbehaviour. "flaky" fails every other call. "stalls" stops after two chunks and keeps
 * the connection in `stalled`.
 */
export async function startProvider() {
  let flaky = 0;
  const stalled = [];
  const server = await listen((call, response) => {
    if (call.method === "GET") return sendJson(response, { object: "list", data: [] });
    const request = JSON.parse(call.body.toString());
    if (request.model === "flaky" && flaky++ % 2 === 0) {
      call.sent = JSON.stringify({ error: { type: "overloaded_error", message: "Try again" } });
      return response.writeHead(503, { "content-type": "application/json", "retry-after-ms": "1" }).end(call.sent);
    }
    const { body, events } = (
      call.url.includes("/chat/") ? chat : call.url.includes("/responses") ? responses : anthropic
    )(request);
    const chunks = request.stream
      ? sse(events).slice(0, request.model === "stalls" ? 2 : undefined)
      : [JSON.stringify(body, null, 1)];
    call.sent = chunks.join("");
    const type = request.stream ? "text/event-stream" : "application/json";
    response.writeHead(200, { "content-type": type, "x-request-id": "req_1", "request-id": "req_1" });
    for (const chunk of chunks) response.write(chunk);
    return request.model === "stalls" ? stalled.push(response) : response.end();
  });
  return { ...server, stalled };
}

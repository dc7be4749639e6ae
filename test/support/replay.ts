// Turns a recorded run into the records that its agent would have posted, in either wire form.
import { CHAT_URL, completion, START } from "./chat.ts";
import { textOf } from "./corpus.ts";

const MARKER = { type: "ephemeral" };

function anthropicParts(message) {
  const text = textOf(message.content);
  if (message.role === "tool") return [{ type: "tool_result", tool_use_id: message.tool_call_id, content: text }];
  const calls = (message.tool_calls ?? []).map(({ id, function: { name, arguments: args } }) => ({
    type: "tool_use",
    id,
    name,
    input: JSON.parse(args || "{}"),
  }));
  return [...(text ? [{ type: "text", text }] : []), ...calls];
}

/** With a cache marker on the system prompt, and one that moves with the end of the conversation. */
function anthropicRequest({ model, tools, messages }) {
  const turns = [];
  for (const message of messages.filter(({ role }) => role !== "system")) {
    const role = message.role === "assistant" ? "assistant" : "user";
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] });
    turns.at(-1).content.push(...anthropicParts(message));
  }
  const system = messages.filter(({ role }) => role === "system").flatMap(anthropicParts);
  for (const last of [system.at(-1), turns.at(-1)?.content.at(-1)]) if (last) last.cache_control = MARKER;
  return {
    model,
    max_tokens: 4096,
    tools: tools?.map(({ function: { name, description, parameters } }) => ({
      name,
      description,
      input_schema: parameters,
    })),
    system: system.length > 0 ? system : undefined,
    messages: turns,
  };
}

export const FORMS = {
  openai: {
    url: CHAT_URL,
    models: (run) => [run.model, "gpt-4.1-mini"],
    request: ({ model, tools, messages }) => ({ model, messages, tools }),
    response: ({ reply, isCut }) => completion(reply, { finish: isCut ? "length" : undefined }),
    overflow: {
      error: { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." },
    },
    overloaded: [503, { error: { message: "The server is overloaded." } }],
  },
  anthropic: {
    url: "https://api.anthropic.com/v1/messages",
    models: () => ["claude-sonnet-4-5", "claude-opus-4-1"],
    request: anthropicRequest,
    response: ({ reply, isCut }) => ({
      type: "message",
      content: anthropicParts(reply),
      stop_reason: isCut ? "max_tokens" : reply.tool_calls ? "tool_use" : "end_turn",
    }),
    overflow: {
      type: "error",
      error: { type: "invalid_request_error", message: "prompt is too long: 200001 tokens > 200000 maximum" },
    },
    overloaded: [529, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
  },
};

/**
 * A run's calls, each a prefix of its messages. `ran` lists the tools whose results a call is the first to hold, with
 * each result's index. An agent with no tool messages gets its results as user messages.
 */
export function callsOf(run, form) {
  const { messages } = run;
  const hasToolMessages = messages.some(({ role }) => role === "tool");
  const [model] = form.models(run);
  return messages.flatMap((reply, end) => {
    if (reply.role !== "assistant" || end === 0) return [];
    const asked = messages.findLastIndex(({ role }, at) => at < end && role === "assistant");
    const ran = messages.slice(0, end).flatMap((message, at) => {
      if (asked < 0 || at <= asked || (hasToolMessages && message.role !== "tool")) return [];
      const call = messages[asked].tool_calls?.find(({ id }) => id === message.tool_call_id)?.function;
      const args = call ? JSON.parse(call.arguments || "{}") : { command: textOf(messages[asked].content) };
      return [{ at, name: call?.name ?? "shell", args, result: textOf(message.content) }];
    });
    return [{ model, tools: run.tools ?? undefined, messages: messages.slice(0, end), reply, ran }];
  });
}

/** Tool records carry no call id, as when a tool is wrapped by the SDK. */
export function batchOf(trace_id, calls, form) {
  const batch = { steps: [], tool_calls: [] };
  let time = START;
  const stamp = () => ({ trace_id, started_at: new Date((time += 1000)).toISOString() });
  for (const call of calls) {
    for (const { name, args, result } of call.ran ?? [])
      batch.tool_calls.push({ ...stamp(), tool_name: name, args_raw: args, result_as_returned: result });
    const [status, response] = call.failure ?? [200, form.response(call)];
    batch.steps.push({ ...stamp(), url: form.url, request: JSON.stringify(form.request(call)), status, response });
  }
  return batch;
}

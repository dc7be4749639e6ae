// Builders for runs in the providers' own formats, where a test needs to write the bodies itself.
import { prose, Run } from "./chat.ts";

export const URLS = {
  anthropic: "https://api.anthropic.com/v1/messages",
  responses: "https://api.openai.com/v1/responses",
  chat: "https://api.openai.com/v1/chat/completions",
  gemini: "https://generativelanguage.googleapis.com/v1beta/models/gemini-3-pro-preview:generateContent",
  converse: "https://bedrock-runtime.us-east-1.amazonaws.com/model/anthropic.claude-sonnet-4-5/converse",
  aiSdk: "https://ai-gateway.vercel.sh/v3/ai/language-model/anthropic/claude-sonnet-4-5",
};

/** A run of calls to `url`. Each is a request, its response, and any other fields of its record. */
export function runOf(url, ...exchanges) {
  const run = new Run();
  for (const [request, response, record] of exchanges) run.step([], undefined, { url, request, response, ...record });
  return run;
}

export const text = (words) => ({ type: "text", text: words });

export const claude = {
  request: (messages, more) => ({ model: "claude-sonnet-4-5", max_tokens: 1000, messages, ...more }),
  reply: (id, content, more) => ({ type: "message", id, content, stop_reason: "end_turn", ...more }),
  tool: (name, more) => ({ name, description: prose(name, 300), input_schema: { type: "object" }, ...more }),
  call: (id, name = "read") => ({ type: "tool_use", id, name, input: { page: id } }),
  result: (id, content = prose(id)) => ({ role: "user", content: [{ type: "tool_result", tool_use_id: id, content }] }),
};

export const gpt = {
  request: (input, more) => ({ model: "gpt-5", input, ...more }),
  reply: (id, output, more) => ({ object: "response", id, status: "completed", output, ...more }),
  tool: (name, more) => ({
    type: "function",
    name,
    description: prose(name, 300),
    parameters: { type: "object" },
    ...more,
  }),
  message: (id, words) => ({ type: "message", id, role: "assistant", content: [{ type: "output_text", text: words }] }),
  call: (id, name = "read") => ({ type: "function_call", call_id: id, name, arguments: `{"page":"${id}"}` }),
  result: (id, output = prose(id)) => ({ type: "function_call_output", call_id: id, output }),
};

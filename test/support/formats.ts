// One exchange with a tool, written in each request format.
import { assistant, calls, CHAT_URL, completion, result, Run, system, user } from "./chat.ts";

const CITY = { type: "object", properties: { city: { type: "string" } } };
const ARGS = { city: "Oslo" };
const after = (output, items) => (output === undefined ? [] : items);

/**
 * `request` takes the `prompt`, the `question`, the `tool` and its `output`, which is undefined before the call.
 * `reply` gives a text, or with none the call. `forced` has the fields that force the tool, and that force any tool.
 */
export const FORMATS = {
  "openai-chat": {
    url: CHAT_URL,
    request: ({ prompt, question, tool, output }) => ({
      model: "gpt-4o",
      tools: [{ type: "function", function: tool }],
      messages: [
        system(prompt),
        user(question),
        ...after(output, [calls(["c1", "weather", ARGS]), result("c1", output)]),
      ],
    }),
    reply: (text) => completion(text === undefined ? calls(["c1", "weather", ARGS]) : assistant(text)),
    forced: [{ tool_choice: { type: "function", function: { name: "weather" } } }, { tool_choice: "required" }],
    free: { tool_choice: "auto" },
  },
  "openai-responses": {
    url: "https://api.openai.com/v1/responses",
    call: { type: "function_call", call_id: "c1", name: "weather", arguments: JSON.stringify(ARGS) },
    request({ prompt, question, tool, output }) {
      const turn = [this.call, { type: "function_call_output", call_id: "c1", output }];
      const tools = [{ type: "function", ...tool }];
      return { model: "gpt-4o", instructions: prompt, tools, input: [user(question), ...after(output, turn)] };
    },
    reply(text) {
      const message = { type: "message", role: "assistant", content: [{ type: "output_text", text }] };
      return { object: "response", status: "completed", output: [text === undefined ? this.call : message] };
    },
    forced: [
      { tool_choice: { type: "function", name: "weather" } },
      { tool_choice: { type: "allowed_tools", mode: "required" } },
    ],
    free: { tool_choice: { type: "allowed_tools", mode: "auto" } },
  },
  "anthropic-messages": {
    url: "https://api.anthropic.com/v1/messages",
    call: { type: "tool_use", id: "c1", name: "weather", input: ARGS },
    request({ prompt, question, tool: { parameters, ...tool }, output }) {
      const turn = [assistant([this.call]), user([{ type: "tool_result", tool_use_id: "c1", content: output }])];
      const tools = [{ ...tool, input_schema: parameters }];
      return { model: "claude-sonnet-4-5", system: prompt, tools, messages: [user(question), ...after(output, turn)] };
    },
    reply(text) {
      return {
        type: "message",
        stop_reason: "end_turn",
        content: [text === undefined ? this.call : { type: "text", text }],
      };
    },
    forced: [{ tool_choice: { type: "tool", name: "weather" } }, { tool_choice: { type: "any" } }],
    free: { tool_choice: { type: "auto" } },
  },
  gemini: {
    url: "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-flash:generateContent",
    call: { role: "model", parts: [{ functionCall: { name: "weather", args: ARGS } }] },
    request({ prompt, question, tool, output }) {
      const answer = { role: "user", parts: [{ functionResponse: { name: "weather", response: { output } } }] };
      return {
        systemInstruction: { parts: [{ text: prompt }] },
        tools: [{ functionDeclarations: [tool] }],
        contents: [{ role: "user", parts: [{ text: question }] }, ...after(output, [this.call, answer])],
      };
    },
    reply(text) {
      const content = text === undefined ? this.call : { role: "model", parts: [{ text }] };
      return { candidates: [{ content, finishReason: "STOP" }] };
    },
    forced: [
      { toolConfig: { functionCallingConfig: { mode: "ANY", allowedFunctionNames: ["weather"] } } },
      { tool_config: { function_calling_config: { mode: 2 } } },
    ],
    free: { toolConfig: { functionCallingConfig: { mode: "AUTO" } } },
  },
  "bedrock-converse": {
    url: "https://bedrock-runtime.us-east-1.amazonaws.com/model/amazon.nova-pro-v1:0/converse",
    call: { toolUse: { toolUseId: "c1", name: "weather", input: ARGS } },
    request({ prompt, question, tool: { parameters, ...tool }, output }) {
      const turn = [assistant([this.call]), user([{ toolResult: { toolUseId: "c1", content: [{ text: output }] } }])];
      return {
        system: [{ text: prompt }],
        toolConfig: { tools: [{ toolSpec: { ...tool, inputSchema: { json: parameters } } }] },
        messages: [user([{ text: question }]), ...after(output, turn)],
      };
    },
    reply(text) {
      return { output: { message: assistant([text === undefined ? this.call : { text }]) }, stopReason: "end_turn" };
    },
    forced: [
      { toolConfig: { toolChoice: { tool: { name: "weather" } } } },
      { toolConfig: { toolChoice: { any: {} } } },
    ],
    free: { toolConfig: { toolChoice: { auto: {} } } },
  },
  "ai-sdk": {
    url: "https://ai-gateway.vercel.sh/v1/ai/language-model",
    call: { type: "tool-call", toolCallId: "c1", toolName: "weather", input: ARGS },
    request({ prompt, question, tool: { parameters, ...tool }, output }) {
      const part = {
        type: "tool-result",
        toolCallId: "c1",
        toolName: "weather",
        output: { type: "text", value: output },
      };
      return {
        tools: [{ type: "function", ...tool, inputSchema: parameters }],
        prompt: [
          system(prompt),
          user(question),
          ...after(output, [assistant([this.call]), { role: "tool", content: [part] }]),
        ],
      };
    },
    reply(text) {
      return { finishReason: "stop", content: [text === undefined ? this.call : { type: "text", text }] };
    },
    forced: [{ toolChoice: { type: "tool", toolName: "weather" } }, { toolChoice: { type: "required" } }],
    free: { toolChoice: { type: "auto" } },
  },
};

/**
 * Two steps: the model calls `weather`, and answers. With an `answer` of null it makes the call again. `settings` has
 * the further fields of each request, and `record` those of the tool's record, if there is to be one.
 */
export function exchange(format, options = {}) {
  const { output = "Rain, 9 degrees.", answer = "It is raining in Oslo.", settings = [], record } = options;
  const { prompt = "You advise travellers.", question = "What is the weather in Oslo?" } = options;
  const tool = { name: "weather", description: "Gives the weather.", parameters: CITY, ...options.tool };
  const run = new Run();
  const step = (order, turn, text) => {
    const request = format.request({ prompt, question, tool, ...turn });
    const { toolConfig, ...others } = settings[order] ?? {};
    const config = toolConfig && { toolConfig: { ...request.toolConfig, ...toolConfig } };
    run.step([], undefined, {
      url: format.url,
      request: { ...request, ...others, ...config },
      response: format.reply(text),
    });
  };
  step(0, {}, undefined);
  if (record) run.tool("weather", ARGS, undefined, record);
  step(1, { output }, answer ?? undefined);
  return run;
}

/** A Chat Completions run in which `tool` is called with `args`, and the model is given `output`. */
export function toolRun(tool, args, output, record) {
  const opening = [system("You are a careful assistant."), user("Look into this for me, please.")];
  const call = calls(["c1", tool, args]);
  const run = new Run().step(opening, call);
  if (record) run.tool(tool, args, undefined, record);
  return run.step([...opening, call, result("c1", output)], assistant("I have looked."));
}

export const returned = (value) => ({ result_as_returned: value });

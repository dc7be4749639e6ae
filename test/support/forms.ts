// One call, written as Chat Completions messages, in each wire format. An assistant's message may have a `thought`, which
// the formats that sign reasoning carry with a signature.
import { CHAT_URL, completion } from "./chat.ts";
import { textOf } from "./corpus.ts";

const MARKER = { type: "ephemeral" };

const isSystem = ({ role }) => role === "system";
const signatureOf = (thought) => Buffer.from(thought).toString("base64");
const callsIn = (message) =>
  (message.tool_calls ?? []).map(({ id, function: { name, arguments: text } }) => ({
    id,
    name,
    text,
    input: JSON.parse(text || "{}"),
  }));
const functionsOf = (tools) => tools?.map((tool) => tool.function);
const unlessEmpty = (list) => (list.length > 0 ? list : undefined);

/** Gives each result the name of the tool that was last called with its id. */
function withToolNames(messages) {
  const names = new Map();
  return messages.map((message) => {
    for (const { id, name } of callsIn(message)) names.set(id, name);
    return message.role === "tool" ? { ...message, name: names.get(message.tool_call_id) ?? "unknown" } : message;
  });
}

/** A message's parts. `write` has a function for each kind of part. */
function partsOf(message, write) {
  const text = textOf(message.content);
  if (message.role === "tool") return [write.result({ id: message.tool_call_id, name: message.name, text })];
  const thoughts = message.thought && write.thought ? [write.thought(message.thought)] : [];
  return [...thoughts, ...(text ? [write.text(text)] : []), ...callsIn(message).map(write.call)];
}

/** For formats in which the user and the assistant take turns, and results are the user's. */
function turnsOf(messages, partsOfMessage) {
  const turns = [];
  for (const message of withToolNames(messages).filter((each) => !isSystem(each))) {
    const role = message.role === "assistant" ? "assistant" : "user";
    if (turns.at(-1)?.role !== role) turns.push({ role, content: [] });
    turns.at(-1).content.push(...partsOfMessage(message));
  }
  return turns;
}

const withoutThought = ({ thought: _thought, ...message }) => message;

const openai = {
  url: CHAT_URL,
  models: (run) => [run.model, "gpt-4.1-mini"],
  request: ({ model, tools, messages }) => ({ model, messages: messages.map(withoutThought), tools }),
  response: ({ reply, isCut }) => completion(withoutThought(reply), { finish: isCut ? "length" : undefined }),
  overflow: {
    error: { code: "context_length_exceeded", message: "Your input exceeds the context window of this model." },
  },
  overloaded: [503, { error: { message: "The server is overloaded." } }],
};

const anthropicParts = (message) =>
  partsOf(message, {
    text: (text) => ({ type: "text", text }),
    thought: (thinking) => ({ type: "thinking", thinking, signature: signatureOf(thinking) }),
    call: ({ id, name, input }) => ({ type: "tool_use", id, name, input }),
    result: ({ id, text }) => ({ type: "tool_result", tool_use_id: id, content: text }),
  });

const anthropic = {
  url: "https://api.anthropic.com/v1/messages",
  signsReasoning: true,
  models: () => ["claude-sonnet-4-5", "claude-opus-4-1"],
  /** With a cache marker on the system prompt, and one that moves with the end of the conversation. */
  request({ model, tools, messages }) {
    const turns = turnsOf(messages, anthropicParts);
    const system = messages.filter(isSystem).flatMap(anthropicParts);
    for (const last of [system.at(-1), turns.at(-1)?.content.at(-1)]) if (last) last.cache_control = MARKER;
    return {
      model,
      max_tokens: 4096,
      tools: functionsOf(tools)?.map(({ name, description, parameters }) => ({
        name,
        description,
        input_schema: parameters,
      })),
      system: unlessEmpty(system),
      messages: turns,
    };
  },
  response({ reply, isCut }) {
    const stop = reply.tool_calls ? "tool_use" : "end_turn";
    return { type: "message", content: anthropicParts(reply), stop_reason: isCut ? "max_tokens" : stop };
  },
  overflow: {
    type: "error",
    error: { type: "invalid_request_error", message: "prompt is too long: 200001 tokens > 200000 maximum" },
  },
  overloaded: [529, { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }],
};

const responsesItems = (message) =>
  partsOf(message, {
    text: (text) => ({
      type: "message",
      role: message.role,
      content: [{ type: message.role === "assistant" ? "output_text" : "input_text", text }],
    }),
    thought: (thought) => ({ type: "reasoning", summary: [], encrypted_content: signatureOf(thought) }),
    call: ({ id, name, text }) => ({ type: "function_call", call_id: id, name, arguments: text }),
    result: ({ id, text }) => ({ type: "function_call_output", call_id: id, output: text }),
  });

const responses = {
  url: "https://api.openai.com/v1/responses",
  signsReasoning: true,
  models: () => ["gpt-5"],
  request: ({ model, tools, messages }) => ({
    model,
    store: false,
    tools: functionsOf(tools)?.map((tool) => ({ type: "function", ...tool })),
    input: messages.flatMap(responsesItems),
  }),
  response: ({ reply }) => ({ object: "response", status: "completed", output: responsesItems(reply) }),
};

/** Gemini puts the signature on the first call, and sends no thought. */
function geminiParts(message) {
  const parts = partsOf(message, {
    text: (text) => ({ text }),
    call: ({ name, input }) => ({ functionCall: { name, args: input } }),
    result: ({ name, text }) => ({ functionResponse: { name, response: { output: text } } }),
  });
  const signed = message.thought && parts.find((part) => part.functionCall);
  if (signed) signed.thoughtSignature = signatureOf(message.thought);
  return parts;
}

const gemini = {
  url: "https://generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent",
  signsReasoning: true,
  models: () => [],
  request({ tools, messages }) {
    const parts = unlessEmpty(messages.filter(isSystem).flatMap(geminiParts));
    return {
      systemInstruction: parts && { parts },
      tools: tools && [{ functionDeclarations: functionsOf(tools) }],
      contents: turnsOf(messages, geminiParts).map(({ role, content }) => ({
        role: role === "assistant" ? "model" : role,
        parts: content,
      })),
    };
  },
  response: ({ reply }) => ({
    candidates: [{ content: { role: "model", parts: geminiParts(reply) }, finishReason: "STOP" }],
  }),
};

const converseParts = (message) =>
  partsOf(message, {
    text: (text) => ({ text }),
    thought: (text) => ({ reasoningContent: { reasoningText: { text, signature: signatureOf(text) } } }),
    call: ({ id, name, input }) => ({ toolUse: { toolUseId: id, name, input } }),
    result: ({ id, text }) => ({ toolResult: { toolUseId: id, content: [{ text }] } }),
  });

const converse = {
  url: "https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/converse",
  signsReasoning: true,
  models: () => [],
  request({ tools, messages }) {
    const turns = turnsOf(messages, converseParts);
    turns.at(-1)?.content.push({ cachePoint: { type: "default" } });
    const specs = functionsOf(tools)?.map(({ name, description, parameters }) => ({
      toolSpec: { name, description, inputSchema: { json: parameters } },
    }));
    return {
      system: unlessEmpty(messages.filter(isSystem).flatMap(converseParts)),
      toolConfig: specs && { tools: specs },
      messages: turns,
    };
  },
  response: ({ reply }) => ({
    output: { message: { role: "assistant", content: converseParts(reply) } },
    stopReason: reply.tool_calls ? "tool_use" : "end_turn",
  }),
};

/** What a vendor says of a part is in `providerMetadata` in a reply, and goes back in `providerOptions`. */
const sdkParts = (message, vendorField) =>
  partsOf(message, {
    text: (text) => ({ type: "text", text }),
    thought: (text) => ({ type: "reasoning", text, [vendorField]: { anthropic: { signature: signatureOf(text) } } }),
    call: ({ id, name, input }) => ({ type: "tool-call", toolCallId: id, toolName: name, input }),
    result: ({ id, name, text }) => ({
      type: "tool-result",
      toolCallId: id,
      toolName: name,
      output: { type: "text", value: text },
    }),
  });

const aiSdk = {
  url: "https://ai-gateway.vercel.sh/v3/ai/language-model",
  signsReasoning: true,
  models: () => [],
  request: ({ tools, messages }) => ({
    prompt: withToolNames(messages).map((message) => ({
      role: message.role,
      content: isSystem(message) ? textOf(message.content) : sdkParts(message, "providerOptions"),
    })),
    tools: functionsOf(tools)?.map(({ name, description, parameters }) => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
    })),
  }),
  response: ({ reply }) => ({
    content: sdkParts(reply, "providerMetadata"),
    finishReason: { unified: reply.tool_calls ? "tool-calls" : "stop" },
  }),
};

/** These two can also write a refusal, and a reply that is cut off. */
export const FORMS = { openai, anthropic };
export const ALL_FORMS = { ...FORMS, responses, gemini, converse, aiSdk };

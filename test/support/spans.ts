// One conversation, as each OpenTelemetry dialect writes it.
import { ROOT_CONTEXT, trace } from "@opentelemetry/api";
import { BatchSpanProcessor, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { START } from "./chat.ts";

const flatten = (prefix, value) =>
  typeof value === "object" && value !== null
    ? Object.assign({}, ...Object.entries(value).map(([key, child]) => flatten(`${prefix}.${key}`, child)))
    : value == null
      ? {}
      : { [prefix]: value };
const json = JSON.stringify;
const callsOf = (message) => (message.tool_calls ?? []).map((call) => ({ id: call.id, ...call.function }));

const genAiMessage = (message) => ({
  role: message.role,
  parts:
    message.role === "tool"
      ? [{ type: "tool_call_response", id: message.tool_call_id, response: message.content }]
      : [
          ...(message.content ? [{ type: "text", content: message.content }] : []),
          ...callsOf(message).map((call) => ({ type: "tool_call", ...call, arguments: JSON.parse(call.arguments) })),
        ],
});
const vercelCalls = (message) =>
  callsOf(message).map((call) => ({
    type: "tool-call",
    toolCallId: call.id,
    toolName: call.name,
    input: JSON.parse(call.arguments),
  }));
const vercelMessage = (message) => ({
  role: message.role,
  content:
    message.role === "tool"
      ? [{ type: "tool-result", toolCallId: message.tool_call_id, output: { type: "text", value: message.content } }]
      : [...(message.content ? [{ type: "text", text: message.content }] : []), ...vercelCalls(message)],
});
const inferenceMessage = (message) => ({
  message: { ...message, tool_calls: message.tool_calls?.map((tool_call) => ({ tool_call })) },
});

export const GEN_AI = {
  "gen_ai.operation.name": "chat",
  "gen_ai.request.model": "gpt-4o",
  "gen_ai.request.temperature": 0.5,
  "gen_ai.usage.input_tokens": 100,
  "gen_ai.usage.output_tokens": 7,
  "gen_ai.usage.cache_read.input_tokens": 40,
};
const genAiTool = (id, name, args, result) => ({
  "gen_ai.operation.name": "execute_tool",
  "gen_ai.tool.name": name,
  "gen_ai.tool.call.id": id,
  "gen_ai.tool.call.arguments": json(args),
  "gen_ai.tool.call.result": result,
});

/** `model` gives a span's attributes and its events. `tool` gives attributes. */
export const DIALECTS = {
  "GenAI attributes": {
    session: "gen_ai.conversation.id",
    model: (messages, reply, tools) => [
      {
        ...GEN_AI,
        "gen_ai.tool.definitions": json(tools.map((tool) => ({ type: "function", ...tool.function }))),
        "gen_ai.system_instructions": json([{ type: "text", content: messages[0].content }]),
        "gen_ai.input.messages": json(messages.slice(1).map(genAiMessage)),
        "gen_ai.output.messages": json([genAiMessage(reply)]),
      },
    ],
    tool: genAiTool,
  },
  "GenAI events": {
    session: "gen_ai.conversation.id",
    model: (messages, reply, tools) => [
      { ...GEN_AI, "gen_ai.tool.definitions": json(tools) },
      [
        ...messages.map(({ role, content, tool_calls, tool_call_id: id }) => [
          `gen_ai.${role}.message`,
          { ...(content && { content }), ...(id && { id }), ...(tool_calls && { tool_calls: json(tool_calls) }) },
        ]),
        ["gen_ai.choice", { index: 0, message: json(reply) }],
      ],
    ],
    tool: genAiTool,
  },
  OpenLLMetry: {
    session: "traceloop.association.properties.session_id",
    model: (messages, reply, tools) => [
      {
        "llm.request.type": "chat",
        ...flatten("gen_ai.request", { model: "gpt-4o", temperature: 0.5 }),
        ...flatten("gen_ai.usage", { prompt_tokens: 100, completion_tokens: 7, cache_read_input_tokens: 40 }),
        ...flatten(
          "llm.request.functions",
          tools.map(({ function: each }) => ({ ...each, parameters: json(each.parameters) })),
        ),
        ...flatten(
          "gen_ai.prompt",
          messages.map((message) => ({ ...message, tool_calls: callsOf(message) })),
        ),
        ...flatten("gen_ai.completion.0", { ...reply, tool_calls: callsOf(reply) }),
      },
    ],
    tool: (_id, name, args, result) => ({
      "traceloop.span.kind": "tool",
      ...flatten("traceloop.entity", { name, input: json({ args: [], kwargs: args }), output: json(result) }),
    }),
  },
  OpenInference: {
    session: "session.id",
    model: (messages, reply, tools) => [
      {
        "openinference.span.kind": "LLM",
        "llm.invocation_parameters": json({ temperature: 0.5, model: "gpt-4o" }),
        "input.value": json({ messages }),
        "input.mime_type": "application/json",
        ...flatten("llm.token_count", { prompt: 100, completion: 7, prompt_details: { cache_read: 40 } }),
        ...flatten(
          "llm.tools",
          tools.map((tool) => ({ tool: { json_schema: json(tool) } })),
        ),
        ...flatten("llm.input_messages", messages.map(inferenceMessage)),
        ...flatten("llm.output_messages.0", inferenceMessage(reply)),
      },
    ],
    tool: (id, name, args, content) => ({
      "openinference.span.kind": "TOOL",
      "tool.name": name,
      "input.value": json(args),
      "output.mime_type": "application/json",
      "output.value": json({ type: "tool", data: { content, tool_call_id: id, name, status: "success" } }),
    }),
  },
  Vercel: {
    session: "ai.telemetry.metadata.sessionId",
    model: (messages, reply, tools) => [
      {
        "ai.operationId": "ai.generateText.doGenerate",
        "ai.model.id": "gpt-4o",
        "gen_ai.request.temperature": 0.5,
        ...flatten("ai.usage", { inputTokens: 100, outputTokens: 7, cachedInputTokens: 40 }),
        "ai.prompt.tools": tools.map(({ function: { parameters, ...rest } }) =>
          json({ ...rest, inputSchema: parameters }),
        ),
        "ai.prompt.messages": json(messages.map(vercelMessage)),
        ...flatten("ai.response", { text: reply.content, toolCalls: json(vercelCalls(reply)) }),
      },
    ],
    tool: (id, name, args, result) => ({
      "ai.operationId": "ai.toolCall",
      ...flatten("ai.toolCall", { id, name, args: json(args), result: json(result) }),
    }),
  },
};

/** A real tracer on a made-up clock. With `oneByOne`, each span is posted by itself as it ends. */
export function spanWriter(exporter, { oneByOne = false, spanLimits } = {}) {
  const Processor = oneByOne ? SimpleSpanProcessor : BatchSpanProcessor;
  const provider = new TracerProvider({ spanLimits, spanProcessors: [new Processor({ exporter })] });
  const tracer = provider.getTracer("test");
  let clock = START;
  const open = (attributes, parent) =>
    tracer.startSpan(
      "span",
      { attributes, startTime: new Date((clock += 1000)) },
      parent && trace.setSpan(ROOT_CONTEXT, parent),
    );
  const close = async (span) => {
    span.end(new Date((clock += 1000)));
    if (oneByOne) await provider.forceFlush();
  };
  return {
    open,
    close,
    async write(parent, attributes, events = []) {
      const span = open(attributes, parent);
      for (const [name, fields] of events) span.addEvent(name, fields);
      await close(span);
    },
    done: () => provider.shutdown(),
  };
}

const anyValue = (value) => (typeof value === "string" ? { stringValue: value } : { doubleValue: value });

/** A request in OTLP's JSON. Each span is its attributes, and other fields. */
export const otlpJson = (traceId, ...spans) => ({
  resourceSpans: [
    {
      scopeSpans: [
        {
          spans: spans.map(([attributes, fields], at) => ({
            traceId,
            spanId: String(at + 1).padStart(16, "0"),
            startTimeUnixNano: `${START + at}000000`,
            attributes: Object.entries(attributes).map(([key, value]) => ({ key, value: anyValue(value) })),
            ...fields,
          })),
        },
      ],
    },
  ],
});

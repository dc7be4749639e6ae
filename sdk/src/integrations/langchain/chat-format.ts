// LangChain's messages in the shape of Chat Completions, which the service reads.

type Fields = Record<string, unknown>;

export interface Message {
  type?: string;
  /** Older versions have this in place of `type`. */
  _getType?(): string;
  role?: string;
  name?: string;
  content: unknown;
  tool_call_id?: string;
  tool_calls?: Call[];
  invalid_tool_calls?: Call[];
  response_metadata?: Fields;
  usage_metadata?: {
    input_tokens: number;
    output_tokens: number;
    input_token_details?: { cache_read?: number; cache_creation?: number };
    output_token_details?: { reasoning?: number };
  };
}

interface Call {
  id?: string;
  name?: string;
  args?: unknown;
}

export interface Generation {
  text: string;
  message?: Message;
  generationInfo?: Fields;
}

const ROLES: Record<string, string> = { human: "user", ai: "assistant" };

/** Only these are kept, because some integrations list their credentials among a call's parameters. */
const SETTINGS = ["temperature", "top_p", "stop", "tool_choice", "response_format", "max_completion_tokens"];

/** Some providers' calls are in the content as well as in `tool_calls`. */
const CALL_PART = /^(tool_use|tool_call(_chunk)?|invalid_tool_call|functionCall|input_json_delta)$/;

/** The service would take a body with Anthropic's name for this part to be in Anthropic's format. */
const chatPart = (part: Fields): Fields => (part?.type === "redacted_thinking" ? { ...part, type: "reasoning" } : part);

function chatMessage(message: Message): Fields {
  const { content, name, tool_call_id } = message;
  const type = message.type ?? message._getType?.() ?? "ai";
  const calls = [...(message.tool_calls ?? []), ...(message.invalid_tool_calls ?? [])].map((call) => ({
    id: call.id,
    type: "function",
    function: { name: call.name, arguments: typeof call.args === "string" ? call.args : JSON.stringify(call.args) },
  }));
  return {
    role: message.role ?? ROLES[type] ?? type,
    name,
    content: Array.isArray(content) ? content.filter((part) => !CALL_PART.test(part?.type)).map(chatPart) : content,
    tool_calls: calls.length > 0 ? calls : undefined,
    tool_call_id,
  };
}

/** A call's parameters list tools in the provider's own shape: Gemini's, Bedrock's, Anthropic's or OpenAI's. */
function chatTools(tool: Fields): Fields[] {
  if (Array.isArray(tool.functionDeclarations)) return tool.functionDeclarations.flatMap(chatTools);
  const { name, description, parameters, input_schema, inputSchema } = (tool.toolSpec ?? tool) as Fields;
  const schema = parameters ?? input_schema ?? (inputSchema as Fields | undefined)?.json;
  return [schema ? { type: "function", function: { name, description, parameters: schema } } : tool];
}

export function chatRequest(messages: Message[], params: Fields = {}, metadata: Fields = {}): Fields {
  const tools = params.tools ?? (params.toolConfig as Fields | undefined)?.tools;
  return {
    model: metadata.ls_model_name ?? params.model,
    ...Object.fromEntries(SETTINGS.map((name) => [name, params[name]])),
    max_tokens: params.max_completion_tokens ? undefined : (params.max_tokens ?? metadata.ls_max_tokens),
    tools: Array.isArray(tools) ? tools.flatMap(chatTools) : undefined,
    messages: messages.map(chatMessage),
  };
}

function finishReason({ message, generationInfo }: Generation): unknown {
  const info = { ...generationInfo, ...message?.response_metadata };
  const reason = info.finish_reason ?? info.stop_reason ?? info.stopReason ?? info.finishReason ?? info.done_reason;
  return typeof reason === "string" && /^max_tokens$/i.test(reason) ? "length" : reason;
}

export function chatResponse(generations: Generation[]): Fields {
  const { usage_metadata: usage, response_metadata: about } = generations[0]?.message ?? {};
  return {
    object: "chat.completion",
    model: about?.model_name ?? about?.model,
    choices: generations.map((generation, index) => ({
      index,
      message: chatMessage(generation.message ?? { content: generation.text }),
      finish_reason: finishReason(generation),
    })),
    usage: usage && {
      prompt_tokens: usage.input_tokens,
      completion_tokens: usage.output_tokens,
      prompt_tokens_details: {
        cached_tokens: usage.input_token_details?.cache_read,
        cache_write_tokens: usage.input_token_details?.cache_creation,
      },
      completion_tokens_details: { reasoning_tokens: usage.output_token_details?.reasoning },
    },
  };
}

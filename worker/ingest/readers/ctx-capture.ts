// A trace saved by ctx-capture, schema 1.x. Findings are worked out again from its requests and tool results.
import * as z from "zod";
import type { StepRecord } from "../../../sdk/src/core/wire.ts";
import { ServiceError } from "../../errors.ts";
import {
  array,
  asText,
  canonicalJson,
  count,
  isObject,
  type JsonObject,
  object,
  objects,
  parseJson,
  string,
} from "../../formats/json.ts";
import { plural, quote } from "../../text.ts";
import { isoTime, readTime } from "../../time.ts";
import { arrayOf, idSchema, validate } from "../../validation.ts";
import type { Document, Reading } from "./types.ts";

const IMPORTED = { fidelity: "imported" } as const;
const URLS = new Map<unknown, string>([
  ["openai", "https://api.openai.com/v1/chat/completions"],
  ["anthropic", "https://api.anthropic.com/v1/messages"],
]);

const text = z.string().nullish();
const fields = z.custom<JsonObject>(isObject, "must be an object").nullish();
const time = z
  .union([z.string(), z.number()], "must be an ISO 8601 time")
  .transform((value, context) => readTime(value, context))
  .nullish();

const modelCallSchema = z.object({
  provider: text,
  model: text,
  params: fields,
  messages: z.array(z.unknown()),
  request_id: text,
  response: z.unknown().optional(),
  token_counts: fields,
  latency_ms: z.number().min(0).max(1e10).nullish(),
});
const toolCallSchema = z.object({
  tool_call_id: text,
  tool_name: z.string(),
  args_raw: z.unknown().optional(),
  result_as_returned: z.unknown().optional(),
  result_as_inserted: z.unknown().optional(),
  started_at: time,
  ended_at: time,
  error: z.unknown().optional(),
});
const traceSchema = z.object({
  trace_id: idSchema,
  created_at: time,
  agent_name: text,
  agent_version: text,
  metadata: fields,
  steps: arrayOf(
    z.object({
      step_id: text,
      started_at: time,
      ended_at: time,
      model_call: modelCallSchema.nullish(),
      tool_calls: arrayOf(toolCallSchema).nullish(),
      truncation_events: z.array(z.unknown()).nullish(),
    }),
  ),
});
type ModelCall = z.output<typeof modelCallSchema>;

export const isCtxCapture = (value: JsonObject): boolean =>
  "schema_version" in value && ("trace_id" in value || "created_at" in value);

/** ctx-capture writes zeros for usage that it did not see. */
function responseOf({ response, token_counts: counts, provider }: ModelCall): StepRecord["response"] {
  const [prompt = 0, completion = 0, read = 0, written = 0] = ["prompt", "completion", "cache_read", "cache_write"].map(
    (name) => count(counts?.[`${name}_tokens`]),
  );
  if (response != null && !isObject(response)) return asText(response);
  if (response?.usage || prompt + completion === 0) return response;
  const usage = {
    // Anthropic's input count, which ctx-capture copies, leaves the cached tokens out.
    prompt_tokens: provider === "anthropic" ? prompt + read + written : prompt,
    completion_tokens: completion,
    prompt_tokens_details: { cached_tokens: read || undefined, cache_write_tokens: written || undefined },
  };
  return { ...response, usage };
}

/** Equal for a value and its JSON text. */
const keyOf = (value: unknown): string =>
  canonicalJson(typeof value === "string" ? (parseJson(value) ?? value) : value);

/** The tool results in a request, in OpenAI's shape or Anthropic's. */
function resultsOf({ messages }: ModelCall): { id: string | undefined; key: string }[] {
  return objects(messages)
    .flatMap((message) =>
      message.role === "tool" ? [message] : objects(message.content).filter((part) => part.type === "tool_result"),
    )
    .map((result) => ({
      id: string(result.tool_call_id ?? result.tool_use_id),
      key: keyOf(array(result.content).length === 1 ? object(array(result.content)[0]).text : result.content),
    }));
}

function readTrace({ origin, value }: Document, reading: Reading): void {
  const version = asText(object(value).schema_version);
  if (version.split(".")[0] !== "1") {
    throw new ServiceError(
      "unsupported_version",
      `ctx-capture schema_version ${quote(version)}, in ${origin}, is not one that is read. ctxtrail reads 1.x.`,
    );
  }
  const trace = validate(traceSchema, value, "invalid_argument", `The ctx-capture trace in ${origin}`);
  const { trace_id, agent_name, agent_version, metadata, steps } = trace;
  const common = { trace_id, agent_name, ...IMPORTED };
  const results = steps.map(({ model_call: call }) => (call ? resultsOf(call) : undefined));
  const claimed = new Set<string | undefined>();
  let [clock, seq, unsent, declared] = [trace.created_at ?? 0, 0, 0, 0];
  let before = new Set<string | undefined>();
  // The order of the list is the truth: times can tie or be missing.
  const tick = (at: number | null | undefined): { started_at: string; seq: number } => ({
    started_at: isoTime((clock = seq === 0 ? (at ?? clock) : Math.max(clock, at ?? 0))),
    seq: seq++,
  });

  steps.forEach((step, index) => {
    const place = `${origin === "the file" ? "" : `${origin}, `}steps[${index}]`;
    const call = step.model_call;
    const entering = (results[index] ?? []).filter(({ id }) => !before.has(id));
    if (call) before = new Set(results[index]?.map(({ id }) => id));
    const next = step.tool_calls?.length ? results.find((each, at) => at > index && each) : undefined;

    // ctx-capture makes up its own call ids. The inserted value tells which result of a request a call became.
    const tools = (step.tool_calls ?? []).map((tool, at) => {
      const inserted = tool.result_as_inserted == null ? undefined : keyOf(tool.result_as_inserted);
      const open = [...(next ?? []).filter(({ id }) => !before.has(id)), ...entering];
      const result =
        open.find(({ id }) => id === tool.tool_call_id) ??
        open.find(({ id, key }) => key === (inserted ?? keyOf(tool.result_as_returned)) && !claimed.has(id));
      if (result?.id) claimed.add(result.id);
      if (!result && inserted !== undefined && inserted !== keyOf(tool.result_as_returned)) unsent++;
      // A step has one start time, whether its tools ran before its model call or after.
      return { tool, at, id: result?.id, isFirst: result !== undefined && entering.includes(result) };
    });
    const addTool = ({ tool: given, at, id }: (typeof tools)[number]): void => {
      const { result_as_inserted: _, ...tool } = given;
      const record = {
        ...tool,
        ...common,
        ...tick(tool.started_at),
        ended_at: tool.ended_at == null ? undefined : isoTime(tool.ended_at),
        id: `${index}-${at}`,
        tool_call_id: id ?? tool.tool_call_id,
      };
      reading.items.push({ origin: `${place}.tool_calls[${at}]`, list: "tool_calls", record });
    };

    tools.filter(({ isFirst }) => isFirst).forEach(addTool);
    if (call) {
      const start = tick(step.started_at);
      const end = call.latency_ms == null ? step.ended_at : clock + call.latency_ms;
      const record: StepRecord = {
        ...common,
        ...start,
        ended_at: end == null ? undefined : isoTime(end),
        step_id: step.step_id ?? `step-${index}`,
        agent_version,
        metadata,
        url: URLS.get(call.provider),
        request: { model: call.model, ...call.params, messages: call.messages },
        request_id: call.request_id,
        response: responseOf(call),
      };
      reading.items.push({ origin: place, list: "steps", record });
    }
    tools.filter(({ isFirst }) => !isFirst).forEach(addTool);
    declared += objects(step.truncation_events).filter(
      (event) => !asText(event.location).startsWith("tool_call:"),
    ).length;
  });

  const subject = `In trace ${quote(trace_id)}`;
  if (unsent > 0) {
    reading.warnings.push(
      `${subject}, result_as_inserted differs from what was returned for ${plural(unsent, "tool call")}, and is not a tool result of the next request. Only what a request holds is kept and compared.`,
    );
  }
  if (declared > 0) {
    reading.warnings.push(
      `${subject}, ${plural(declared, "declared truncation event")} will not be kept. Cuts are found from the requests.`,
    );
  }
}

export function readCtxCapture(documents: Document[]): Reading {
  const reading: Reading = { items: [], rejected: [], warnings: [] };
  for (const document of documents) readTrace(document, reading);
  return reading;
}

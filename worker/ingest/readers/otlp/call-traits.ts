// What tells one model call from another, when two instrumentations may each have made a step of the same call.
import type { StepRecord } from "../../../../sdk/src/core/wire.ts";
import { asText, canonicalJson, count, type JsonObject, object, objects, string } from "../../../formats/json.ts";
import { sha256 } from "../../../text.ts";
import { structured } from "./attributes.ts";
import { scopeEntryOf, UNNAMED_SCOPE } from "./metadata.ts";

/** In milliseconds since 1970. */
export interface Interval {
  start: number;
  end: number;
}

/** Small, so that those of many stored steps can be held at once. */
export interface CallTraits extends Interval {
  /** Equal for steps from the same instrumentation. */
  recorder: string | undefined;
  isRecorderNamed: boolean;
  isWhole: boolean;
  responseId: string | undefined;
  /** As asked for and as answered, without a prefix such as "openai/". */
  models: string[];
  /** Each is undefined if the span does not state it. Two steps that state different values are two calls. */
  facts: Record<string, string | number | boolean | undefined>;
}

type Step = Pick<StepRecord, "request" | "response" | "metadata" | "agent_name" | "url" | "partial">;

const SAMPLING_PARAMETERS = ["temperature", "top_p", "seed", "max_tokens"];

export const overlap = (a: Interval, b: Interval): boolean => a.start < b.end && b.start < a.end;

/** Undefined if the record lacks either time. */
export function intervalOf(record: Pick<StepRecord, "started_at" | "ended_at">): Interval | undefined {
  const start = Date.parse(String(record.started_at));
  const end = Date.parse(String(record.ended_at));
  return Number.isNaN(start) || Number.isNaN(end) ? undefined : { start, end };
}

/** A message without what dialects write differently: how its text is split into parts, and how JSON in it is spaced. */
function essenceOf({ role, content, tool_calls }: JsonObject): unknown {
  const parts = Array.isArray(content) ? objects(content).map((part) => part.text ?? part) : [content ?? ""];
  const calls = objects(tool_calls).map((call) => object(call.function));
  return [
    role ?? "assistant",
    structured(parts.map(asText).join("")),
    calls.map((call) => [call.name, structured(call.arguments)]),
  ];
}

const hashOf = (values: unknown[]): string | undefined =>
  values.length > 0 ? sha256(canonicalJson(values)) : undefined;

/** `step` is what `modelCallOf` made of a span, with its request and response as objects. */
export function traitsOf(step: Step, interval: Interval): CallTraits {
  const request = object(step.request);
  const response = object(step.response);
  const usage = object(response.usage);
  const metadata = object(step.metadata);
  const scope = scopeEntryOf(metadata);
  const service = string(metadata["service.name"]);
  const isWhole = step.partial === undefined;
  const replies = objects(response.choices).flatMap((choice) => objects([choice.message]));
  const answered = replies.filter((message) => message.content || message.tool_calls);
  const toolNames = objects(request.tools).map((tool) => asText(object(tool.function).name));
  return {
    ...interval,
    recorder: scope?.key,
    isRecorderNamed: scope?.name !== UNNAMED_SCOPE,
    isWhole,
    responseId: string(response.id),
    models: [request.model, response.model].flatMap((model) => string(model)?.split("/").at(-1) ?? []),
    facts: {
      messages: isWhole ? hashOf(objects(request.messages).map(essenceOf)) : undefined,
      reply: isWhole ? hashOf(answered.map(essenceOf)) : undefined,
      tools: isWhole ? hashOf(toolNames.toSorted()) : undefined,
      inputTokens: count(usage.prompt_tokens),
      outputTokens: count(usage.completion_tokens),
      failed: response.error !== undefined,
      host: step.url ? URL.parse(step.url)?.hostname : undefined,
      service,
      // A span that names no agent is given its service's name, which says nothing about the agent.
      agent: step.agent_name === service ? undefined : string(step.agent_name),
      ...Object.fromEntries(SAMPLING_PARAMETERS.map((name) => [name, numberOf(request[name])])),
    },
  };
}

/** Rounded, because some instrumentations pass a parameter through a 32-bit float. */
function numberOf(value: unknown): number | undefined {
  const number = structured(value);
  return typeof number === "number" ? Math.round(number * 1e4) : undefined;
}

function disagree(a: CallTraits, b: CallTraits): boolean {
  const bothNameModels = a.models.length > 0 && b.models.length > 0;
  if (bothNameModels && !a.models.some((model) => b.models.includes(model))) return true;
  return Object.entries(a.facts).some(([name, value]) => {
    const other = b.facts[name];
    return value !== undefined && other !== undefined && value !== other;
  });
}

/** When in doubt they are two calls: a call counted twice can be seen, and one that was dropped cannot. */
export function isSameCall(a: CallTraits, b: CallTraits): boolean {
  if (!overlap(a, b)) return false;
  // An instrumentation records a call once. Two of its spans are two calls, even if a cache gave both one response.
  const isOneRecorder = a.recorder === b.recorder;
  if (isOneRecorder && a.isRecorderNamed) return false;
  if (a.responseId !== undefined && b.responseId !== undefined) return a.responseId === b.responseId;
  if (isOneRecorder || disagree(a, b)) return false;
  const bothState = (name: string): boolean => a.facts[name] !== undefined && b.facts[name] !== undefined;
  return bothState("messages") || (bothState("inputTokens") && bothState("outputTokens"));
}

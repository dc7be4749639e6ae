// What a span stands for, and whose it is.
import { object, string } from "../../../formats/json.ts";
import { LIMITS } from "../../../limits.ts";
import { clip } from "../../../text.ts";
import { isValidId } from "../../../validation.ts";
import { firstName, firstText, structured } from "./attributes.ts";
import type { Span } from "./spans.ts";

export type Kind = "model" | "tool" | "agent" | "other";

const KINDS = new Map<string, Kind>([
  ...["llm", "chat", "completion", "text_completion", "generate_content"].map((name) => [name, "model"] as const),
  ...["tool", "execute_tool"].map((name) => [name, "tool"] as const),
  ...["agent", "invoke_agent"].map((name) => [name, "agent"] as const),
]);
const KIND_KEYS = ["openinference.span.kind", "gen_ai.operation.name", "llm.request.type", "traceloop.span.kind"];
const MODEL_CONTENT = /^(gen_ai\.(input\.messages|(prompt|completion)\.\d)|llm\.(in|out)put_messages\.)/;

const SESSION_NAMES = ["conversation_id", "conversationId", "session_id", "sessionId", "thread_id", "threadId"];
export const USER_METADATA = ["ai.telemetry.metadata.", "traceloop.association.properties."];
const SESSION_KEYS = [
  "gen_ai.conversation.id",
  "session.id",
  ...USER_METADATA.flatMap((prefix) => SESSION_NAMES.map((name) => prefix + name)),
];

export function kindOf({ attributes, isClient }: Span): Kind {
  const operation = firstText(attributes, "ai.operationId");
  if (operation === "ai.toolCall" || attributes.has("ai.toolCall.name")) return "tool";
  if (/\.do(Generate|Stream)$/.test(operation ?? "") || attributes.has("ai.prompt.messages")) return "model";
  const named = operation ?? firstText(attributes, ...KIND_KEYS);
  if (named !== undefined) return KINDS.get(named.toLowerCase()) ?? "other";
  // The attribute that names the kind may be among those dropped, and early conventions had none.
  const isCall = isClient && attributes.has("gen_ai.request.model");
  return isCall || [...attributes.keys()].some((key) => MODEL_CONTENT.test(key)) ? "model" : "other";
}

/** Stands for the span's dialect: the attribute in which it says what kind of span it is. */
export const dialectOf = ({ attributes }: Span): string | undefined =>
  ["ai.operationId", ...KIND_KEYS].find((key) => attributes.has(key));

export function sessionOf({ attributes, resource }: Span): string | undefined {
  const metadata = object(structured(attributes.get("metadata")));
  return [
    firstText(attributes, ...SESSION_KEYS),
    ...SESSION_NAMES.map((name) => string(metadata[name])),
    firstText(resource, "gen_ai.conversation.id"),
  ].find((id) => id !== undefined && isValidId(id));
}

export function agentOf(span: Span): string | undefined {
  const name = firstName(span.attributes, "gen_ai.agent.name", "agent.name", "ai.telemetry.functionId");
  if (name !== undefined || kindOf(span) !== "agent") return name;
  return (
    firstName(span.attributes, "traceloop.entity.name") ??
    (clip(span.name, LIMITS.idLength).replace(/^invoke_agent ?/, "") || undefined)
  );
}

export function errorOf({ error, attributes, events }: Span): string | undefined {
  const type = firstText(attributes, "error.type");
  if (error === undefined && type === undefined) return undefined;
  const thrown = events.findLast(({ name }) => name === "exception");
  return error || (thrown && firstText(thrown.attributes, "exception.message", "exception.type")) || type || "error";
}

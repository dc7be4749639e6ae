// Tells what the sender's limits took from a span, so that it is not blamed on the agent.
import { parseJson } from "../../../formats/json.ts";
import { plural } from "../../../text.ts";
import { hasHoles } from "./attributes.ts";
import { type Content, INPUT_LISTS } from "./content.ts";
import type { Span } from "./spans.ts";

const ALWAYS_JSON =
  /^(gen_ai\.((in|out)put\.messages|tool\.definitions|event\.content)|ai\.(prompt\.(messages|tools)|response\.toolCalls|toolCall\.(result|output))|llm\.tools\..*json_schema|llm\.request\.functions\..*parameters|gcp\.vertex\.agent\.tool_response)$/;
const MAYBE_JSON = /^(gen_ai\.(system_instructions|prompt|completion|tool\.call\.result)|traceloop\.entity\.output)$/;
const CONTENT = /^(gen_ai\.(prompt|completion|system_instructions)|llm\.(input_messages|prompts)|content$)/;
const HIDDEN = "__REDACTED__";

const LENGTH_REMEDY = "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.";

/** A span's texts, those of its events too, each with its key. */
const textsOf = ({ attributes, events }: Span): [key: string, text: string][] =>
  [attributes, ...events.map((event) => event.attributes)].flatMap((each) =>
    [...each].flatMap(([key, value]) =>
      [value].flat().flatMap((text): [string, string][] => (typeof text === "string" ? [[key, text]] : [])),
    ),
  );

/** In code points, as most SDKs count. JavaScript's counts UTF-16 units. */
const lengthsOf = (text: string): number[] => [text.length, text.replaceAll(/[\uDC00-\uDFFF]/g, "").length];

/** The lengths that people choose for a limit. */
const isRound = (length: number): boolean =>
  length >= 256 && (length % 500 === 0 || Number.isInteger(Math.log2(length)) || length === 4095);

/**
 * The texts of a span that a length limit cut. OTLP does not mark them. JSON shows it by not closing. Other text is
 * taken for cut if it is as long as such JSON, or has a round length and nothing from the same sender is longer.
 */
export function cutTexts(span: Span, longest: number = Infinity): [key: string, text: string][] {
  const texts = textsOf(span);
  const isBroken = ([key, text]: [string, string]): boolean =>
    (ALWAYS_JSON.test(key) ||
      (MAYBE_JSON.test(key) && /^\[?\{"/.test(text)) ||
      span.attributes.get(key.replace(/\.value$/, ".mime_type")) === "application/json") &&
    /^\s*[[{"]/.test(text) &&
    parseJson(text) === undefined;
  const broken = new Set(texts.filter(isBroken));
  const limits = new Set([...broken].flatMap(([, text]) => lengthsOf(text)));
  const isAtLimit = (text: string): boolean =>
    lengthsOf(text).some((length) => limits.has(length) || (length >= longest && isRound(length)));
  return texts.filter((each) => broken.has(each) || (isAtLimit(each[1]) && parseJson(each[1]) === undefined));
}

export const longestText = (spans: Span[]): number =>
  spans
    .flatMap(textsOf)
    .reduce((most, [, text]) => (text.length > most ? Math.max(most, lengthsOf(text)[1]!) : most), 0);

/** Cut texts that a step is built from. A dialect's second copy of the request may be cut with no harm. */
const cutContent = (cuts: [string, string][]): [string, string][] =>
  cuts.filter(([key]) => ALWAYS_JSON.test(key) || CONTENT.test(key));

export const cutJson = (cuts: [string, string][]): [string, string][] => cuts.filter(([key]) => ALWAYS_JSON.test(key));

/** Why a model span is not the whole call, with the remedy. */
export function modelLoss(span: Span, { messages }: Content, cuts: [string, string][]): string | undefined {
  if (span.droppedAttributes > 0)
    return `The sender dropped ${plural(span.droppedAttributes, "attribute")} of the span. Raise OTEL_ATTRIBUTE_COUNT_LIMIT.`;
  if (
    span.droppedEvents > 0 &&
    span.events.some(({ name }) => name.startsWith("gen_ai.")) &&
    !span.attributes.has("gen_ai.input.messages")
  )
    return `The sender dropped ${plural(span.droppedEvents, "event")} of the span. Raise OTEL_SPAN_EVENT_COUNT_LIMIT.`;
  if (cutContent(cuts).length > 0) return `The span's content was cut at a length limit. ${LENGTH_REMEDY}`;
  if (INPUT_LISTS.some((name) => hasHoles(span.attributes, name)))
    return "Some of the span's numbered messages are missing. Raise OTEL_ATTRIBUTE_COUNT_LIMIT.";
  if (!messages || textsOf(span).some(([key, text]) => text === HIDDEN && CONTENT.test(key)))
    return "The span's messages were not captured. Turn on the instrumentation's content capture, on spans.";
  return undefined;
}

/** Why a tool span's result cannot be compared with what the model was sent. */
export function resultLoss(span: Span, result: unknown, cuts: [string, string][]): string | undefined {
  if (cuts.some(([, text]) => text === result)) return `The tool's result was cut at a length limit. ${LENGTH_REMEDY}`;
  if (result !== undefined && result !== HIDDEN) return undefined;
  return span.droppedAttributes > 0
    ? "The sender dropped attributes of the tool's span. Raise OTEL_ATTRIBUTE_COUNT_LIMIT."
    : "The tool's result was not captured.";
}

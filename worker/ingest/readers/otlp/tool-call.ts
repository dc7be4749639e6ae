// A tool span as a tool call.
import type { ToolCallRecord } from "../../../../sdk/src/core/wire.ts";
import { BigInteger } from "../../../formats/big-integers.ts";
import { type JsonObject, object, string } from "../../../formats/json.ts";
import { first, firstText, structured } from "./attributes.ts";
import { errorOf } from "./kinds.ts";
import { cutTexts, resultLoss } from "./losses.ts";
import type { Span } from "./spans.ts";

const NAME_KEYS = ["gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name"];
const ID_KEYS = ["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id"];
const ARGUMENT_KEYS = [
  "gen_ai.tool.call.arguments",
  "ai.toolCall.args",
  "ai.toolCall.input",
  "input.value",
  "traceloop.entity.input",
  "gcp.vertex.agent.tool_call_args",
];
const RESULT_KEYS = [
  "gen_ai.tool.call.result",
  "ai.toolCall.result",
  "ai.toolCall.output",
  "output.value",
  "traceloop.entity.output",
  "gcp.vertex.agent.tool_response",
];

/** LangChain's instrumentations record the whole message that carries a result, which the model is never sent. */
function carrierOf(result: unknown): JsonObject | undefined {
  const outer = object(object(result).output ?? result);
  return [outer, object(outer.kwargs), object(outer.data)].find((each) => "tool_call_id" in each && "content" in each);
}

/** What the tool returned, without what the instrumentation wrapped it in. `recorded` is the attribute's value. */
function returnedValue({ attributes }: Span, recorded: unknown, parsed: unknown): unknown {
  const carrier = carrierOf(parsed);
  if (carrier) return carrier.content;
  // OpenLLMetry puts LangChain's own arguments beside the result.
  const hasArgumentsBeside =
    attributes.has("traceloop.entity.output") && Object.keys(object(parsed)).join() === "output,kwargs";
  if (hasArgumentsBeside) return object(parsed).output;
  // A number stays text, since parsing could round it.
  return typeof parsed === "number" || parsed instanceof BigInteger ? recorded : parsed;
}

export function toolCallOf(span: Span): Omit<ToolCallRecord, "trace_id"> {
  const { attributes } = span;
  const recorded = RESULT_KEYS.map((key) => attributes.get(key)).find((value) => value != null);
  const error = errorOf(span);
  // A round length alone says nothing here: a limit that cut the result also cut the step that holds it.
  const reason = error === undefined ? resultLoss(span, recorded, cutTexts(span)) : undefined;
  const result = structured(recorded);
  return {
    tool_name: firstText(attributes, ...NAME_KEYS) ?? (span.name.replace(/^execute_tool /, "") || "tool"),
    tool_call_id: firstText(attributes, ...ID_KEYS) ?? string(carrierOf(result)?.tool_call_id),
    args_raw: structured(first(attributes, ...ARGUMENT_KEYS)),
    result_as_returned: returnedValue(span, recorded, result),
    result_omitted: reason === undefined ? undefined : { reason },
    error,
  };
}

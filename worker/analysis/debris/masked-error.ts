// A tool's failure that reaches the model as a success.
import { asText, object, parseJson } from "../../formats/json.ts";
import { type Arrival, isRelayed } from "../account/arrivals.ts";
import { mentionsFailure } from "../text/failure.ts";
import type { Debris } from "./debris.ts";

const LONGEST_ENVELOPE = 8000;
const LONGEST_RECEIPT = 120;
const CLAIMS_SUCCESS = /\b(ok|success\w*|succeeded|done|completed?)\b/i;
const PAYLOAD_FIELDS = ["result", "output", "content", "data", "message", "response", "body", "text", "error"];
const STARTS_AS_ERROR =
  /^\s*(?:[\w.]{0,40}(?:Error|Exception)(?::| executing| calling)|error:|Traceback \(most recent|panic:|MCP error|Failed to |(?:HTTP )?[45]\d\d (?:Bad|Unauthorized|Forbidden|Not Found|Too Many|Internal|Service|Gateway))/;

const STATUS_FIELD = /^((http_?)?(status|response)(_?code)?|code)$/i;
/** A result that says that there was nothing to find, perhaps inside the wrapper that Gemini asks for. */
const FINDS_NOTHING = /^(\{"\w+":)?\W*((null|None|true)\W*$|$|(no|0) (\w+ ){0,2}(found|results?|data|match\w*)\b)/i;

/** Whether a value, or an object in it, is the record of a call that failed. */
function recordsFailure(value: unknown, depth = 2): boolean {
  const fields = object(value);
  const status = Number(
    Object.entries(fields).find(([name, each]) => STATUS_FIELD.test(name) && Number(each) >= 100)?.[1],
  );
  // A tool that checks an address rightly reports a 404, and a `code` can be a product's, so these need words that say so.
  if (status >= 500 && status < 600 && !("code" in fields)) return true;
  if (status >= 400 && status < 600 && PAYLOAD_FIELDS.some((name) => mentionsFailure(asText(fields[name] ?? ""))))
    return true;
  if (fields.success === false || fields.ok === false) return true;
  return depth > 0 && PAYLOAD_FIELDS.some((name) => recordsFailure(fields[name], depth - 1));
}

/** Whether the text is an envelope that says that all went well, around an error's message or status. */
function wrapsError(text: string): boolean {
  if (text.length > LONGEST_ENVELOPE || !text.startsWith("{")) return false;
  const fields = object(parseJson(text));
  const saysSuccess = fields.success === true || fields.ok === true || /^(ok|success)$/i.test(asText(fields.status));
  const isError = (value: unknown): boolean => typeof value === "string" && STARTS_AS_ERROR.test(value);
  return saysSuccess && (PAYLOAD_FIELDS.some((name) => isError(fields[name])) || recordsFailure(fields));
}

export function maskedError(arrival: Arrival): Debris | undefined {
  const { block, join } = arrival;
  const { text } = block;
  if (block.kind !== "tool_result" || block.isError) return undefined;
  const common = { cause: "masked_error", at: 0 } as const;

  const record = join?.record;
  const hasFailed = record?.error !== undefined || record?.result?.isError === true;
  const isReceipt = text.length <= LONGEST_RECEIPT && (CLAIMS_SUCCESS.test(text) || FINDS_NOTHING.test(text));
  const message = record?.error ?? record?.result?.text;
  const hasMessage = message !== undefined && message !== "" && text.includes(message);
  if (hasFailed && isReceipt && !hasMessage && !mentionsFailure(text)) {
    return {
      ...common,
      severity: "high",
      predicate: "is empty, or says that nothing was found or that all went well, though the tool failed",
    };
  }
  if (record?.result?.isError) {
    // In a format with no flag, words are the only way to say it.
    const isSaid = mentionsFailure(text);
    if (isSaid && block.isError === undefined) return undefined;
    return { ...common, severity: isSaid ? "low" : "medium", predicate: "lacks the error flag that the tool set" };
  }
  // A command that ran and printed an error is a success of the tool that ran it.
  if (!wrapsError(text) || isRelayed(arrival)) return undefined;
  return { ...common, severity: "medium", predicate: "says that it is a success, and holds an error" };
}

// A field that a record's schema lacks is ignored, so that a newer sender can still post. It is far more often a wrong
// name for a field that we have, and then its content would be lost under a 200. So the reply names it.
import { diffChars } from "diff";
import type { RecordList } from "../../sdk/src/core/wire.ts";
import { isObject } from "../formats/json.ts";
import { quote } from "../text.ts";
import {
  deltaSchema,
  feedbackSchema,
  gapSchema,
  omittedSchema,
  stepSchema,
  tagSchema,
  toolCallSchema,
} from "./records.ts";

const MAX_WARNINGS = 20;
/** No field of ours has a name nearly this long, so a longer one is not compared with them. */
const MAX_NAME_LENGTH = 60;

const RECORD_FIELDS: Record<RecordList, string[]> = {
  steps: Object.keys(stepSchema.shape),
  tool_calls: Object.keys(toolCallSchema.shape),
  tags: Object.keys(tagSchema.shape),
  gaps: Object.keys(gapSchema.shape),
  feedback: Object.keys(feedbackSchema.shape),
};

/** The fields that are objects with a schema of their own. What is inside any other is the sender's to name. */
const INNER_FIELDS = new Map([
  ["request_delta", Object.keys(deltaSchema.shape)],
  ["request_omitted", Object.keys(omittedSchema.shape)],
  ["response_omitted", Object.keys(omittedSchema.shape)],
  ["result_omitted", Object.keys(omittedSchema.shape)],
]);

/** What other tracing tools and providers call our fields, where the spelling gives no hint. */
const OTHER_NAMES: Record<string, string[]> = {
  trace_id: ["session_id", "conversation_id", "thread_id", "run_id"],
  step_id: ["id", "span_id"],
  started_at: ["start", "start_time", "time", "timestamp", "created_at"],
  ended_at: ["end", "end_time", "finished_at"],
  request: ["input", "prompt", "messages", "model", "body", "request_body"],
  response: ["output", "completion", "reply", "usage", "response_body"],
  status: ["status_code"],
  metadata: ["meta", "attributes"],
  error: ["exception", "error_message"],
  tool_name: ["name", "function"],
  args_raw: ["arguments", "input", "params", "parameters"],
  result_as_returned: ["output", "response", "content", "return_value"],
  label: ["name", "tag"],
  texts: ["content"],
  score: ["rating", "value"],
  comment: ["text", "message", "note"],
  sha256: ["hash"],
};

/** `traceId`, `Trace-ID` and `trace_id` all give `traceid`. */
const lettersOf = (name: string): string => name.toLowerCase().replaceAll(/[^a-z\d]/g, "");

/** Whether two names differ by one letter that is changed, moved, added or left out. Short names too often do by chance. */
const isMisspelling = (given: string, known: string): boolean =>
  diffChars(given, known, { maxEditLength: known.length > 4 ? 2 : 1 }) !== undefined;

function likelyField(name: string, fields: string[]): string | undefined {
  if (name.length > MAX_NAME_LENGTH) return undefined;
  const given = lettersOf(name);
  const isGiven = (known: string): boolean => lettersOf(known) === given;
  return (
    fields.find(isGiven) ??
    fields.find((field) => OTHER_NAMES[field]?.some(isGiven)) ??
    // The start or the end of a field's name, such as `result` or `call_id`.
    fields.find((field) => field.startsWith(`${name}_`) || field.endsWith(`_${name}`)) ??
    fields.find((field) => isMisspelling(given, lettersOf(field)))
  );
}

/** Gathers the warnings of one post. A name is given once, however many records have it. */
export class UnknownFields {
  readonly #warnings = new Map<string, string>();
  #hasMore = false;

  get warnings(): string[] {
    return [...this.#warnings.values(), ...(this.#hasMore ? ["More unknown fields were ignored."] : [])];
  }

  add(list: RecordList, record: unknown): void {
    this.#addObject(list, record, RECORD_FIELDS[list]);
  }

  #addObject(place: string, value: unknown, fields: string[]): void {
    if (!isObject(value)) return;
    for (const [name, inner] of Object.entries(value)) {
      // Null means absent, so nothing of it is lost.
      if (inner == null) continue;
      const innerFields = INNER_FIELDS.get(name);
      if (!fields.includes(name)) this.#warn(place, name, fields);
      else if (innerFields) this.#addObject(`${place}[].${name}`, inner, innerFields);
    }
  }

  #warn(place: string, name: string, fields: string[]): void {
    const key = `${place} ${name}`;
    if (this.#warnings.has(key)) return;
    if (this.#warnings.size === MAX_WARNINGS) {
      this.#hasMore = true;
      return;
    }
    const likely = likelyField(name, fields);
    const advice = likely ? ` Did you mean ${likely}?` : "";
    this.#warnings.set(key, `The unknown field ${quote(name)} in ${place} was ignored.${advice}`);
  }
}

// Picks the format of a body and reads it. Nothing here throws on bad input.
import { createParser } from "eventsource-parser";
import { LIMITS } from "../limits.ts";
import { anthropicMessages } from "./anthropic-messages.ts";
import { isObject, type JsonObject, nestsTooDeep, object, parseJson, string } from "./json.ts";
import { openaiChat } from "./openai-chat.ts";
import { openaiResponses } from "./openai-responses.ts";
import { readError } from "./provider-error.ts";
import type { Format, ParsedRequest, Reply } from "./types.ts";
import { readUsage } from "./usage.ts";

/** Chat is last: any body with `messages` that no other format claims is taken for it. */
const FORMATS: Format[] = [anthropicMessages, openaiResponses, openaiChat];

/** Has `messages` too, in a shape of its own. */
const CONVERSE_PATH = /\/converse(-stream)?$/;

/** Why a stored request has no blocks. */
export interface Unparsed {
  reason: string;
}

export function parseRequest(bytes: Uint8Array, url: string | undefined): ParsedRequest | Unparsed {
  let body: unknown;
  try {
    body = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    return { reason: "the request is not JSON" };
  }
  if (nestsTooDeep(body)) return { reason: `the request nests deeper than ${LIMITS.jsonDepth} levels` };

  const path = url?.split("?")[0] ?? "";
  if (isObject(body) && !CONVERSE_PATH.test(path)) {
    const format = FORMATS.find((each) => each.path.test(path)) ?? FORMATS.find((each) => each.ownsRequest(body));
    if (format) return { format: format.name, body, model: string(body.model) ?? null, ...format.readRequest(body) };
  }
  return { reason: "the request is in no format that ctxtrail reads" };
}

function streamEvents(text: string): JsonObject[] {
  const events: JsonObject[] = [];
  const parser = createParser({
    onEvent({ data }) {
      const event = parseJson(data);
      if (isObject(event)) events.push(event);
    },
  });
  // The blank line ends a last event that lacks one.
  parser.feed(`${text}\n\n`);
  return events;
}

export function parseReply(bytes: Uint8Array, status: number | undefined): Reply {
  const text = new TextDecoder().decode(bytes);
  const json = parseJson(text);
  const events = json === undefined ? streamEvents(text) : [];
  const samples = isObject(json) ? [json] : events;
  const format = FORMATS.find((each) => samples.some((sample) => each.ownsReply(sample)));
  const folded = events.length > 0 ? format?.fold(events) : undefined;
  const body = folded?.body ?? json ?? events.find((event) => event.error) ?? text;
  const fields = object(body);
  return {
    format: format?.name,
    body,
    id: string(fields.id),
    model: string(fields.model),
    streamed: events.length > 0,
    finished: folded ? folded.finished || /^data: ?\[DONE\]/m.test(text.slice(-100)) : json !== undefined,
    usage: readUsage(fields),
    error: readError(body, status),
    ...(format?.readReply(fields) ?? { blocks: [], stopReason: undefined, cutOff: false, refused: false }),
  };
}

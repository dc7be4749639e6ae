// Splits a streamed response that is text into its events.
import { createParser } from "eventsource-parser";
import { isObject, type JsonObject, object, parseJson } from "./json.ts";

export function serverSentEvents(text: string): JsonObject[] {
  const events: JsonObject[] = [];
  const parser = createParser({
    onEvent({ data }) {
      const event = parseJson(data);
      if (isObject(event)) events.push(event);
    },
  });
  parser.feed(text);
  // The blank line ends a last event that lacks one. Adding it to the text would copy all of that.
  parser.feed("\n\n");
  // Gemini reports a failure in mid-stream as bare JSON after the last event.
  const tail = object(parseJson(text.slice(text.lastIndexOf("\n{") + 1)));
  return events.length > 0 && tail.error ? [...events, tail] : events;
}

/** The events of newline-delimited JSON. A last line that is cut short is left out. */
export const lineEvents = (text: string): JsonObject[] =>
  text
    .split("\n")
    .map((line) => parseJson(line))
    .filter(isObject);

/** The whole objects in a JSON array that may be cut short. */
export function arrayEvents(text: string): JsonObject[] {
  const events: JsonObject[] = [];
  let depth = 0;
  let start = 0;
  let isInString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') isInString = !isInString;
    else if (isInString) {
      // The character after a backslash cannot end the string.
      if (character === "\\") at++;
    } else if (character === "{") {
      if (depth === 0) start = at;
      depth++;
    } else if (character === "}") {
      depth--;
      if (depth !== 0) continue;
      const event = parseJson(text.slice(start, at + 1));
      if (!isObject(event)) break;
      events.push(event);
    }
  }
  return events;
}

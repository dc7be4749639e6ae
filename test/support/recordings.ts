// Writes the files of other tools: HAR, Langfuse's exports and Jaeger's JSON.
import { readImport } from "../../worker/ingest/readers/index.ts";
import { CHAT_URL, completion, START } from "./chat.ts";

const iso = (second) => new Date(START + second * 1000).toISOString();
const headersOf = (headers) => Object.entries(headers).map(([name, value]) => ({ name, value }));

/** An entry that begins `second` seconds in. `content` and `postData` replace what the bodies would make. */
export function harEntry(second, request, response, more = {}) {
  const {
    url = CHAT_URL,
    method = "POST",
    status = 200,
    headers = {},
    responseHeaders = {},
    content,
    postData,
    ...rest
  } = more;
  return {
    startedDateTime: iso(second),
    time: 500.25,
    request: { method, url, headers: headersOf(headers), postData: postData ?? { text: request } },
    response: {
      status,
      headers: headersOf(responseHeaders),
      content: content ?? { mimeType: "application/json", size: Buffer.byteLength(response ?? ""), text: response },
      ...rest,
    },
  };
}

export const chatEntry = (second, messages, reply, { tools, ...more } = {}) =>
  harEntry(
    second,
    JSON.stringify({ model: "gpt-4o", messages, tools }),
    reply && JSON.stringify(completion(reply)),
    more,
  );

export const har = (entries) => ({ log: { version: "1.2", entries } });

export const observation = (second, type, fields) => ({
  id: `o${second}`,
  traceId: "lf",
  type,
  startTime: iso(second),
  endTime: iso(second + 0.5),
  level: "DEFAULT",
  ...fields,
});

export const generation = (second, input, output, fields) =>
  observation(second, "GENERATION", { model: "gpt-4o", input, output, ...fields });

const tagsOf = (attributes) =>
  Object.entries(attributes).map(([key, value]) => {
    if (Number.isInteger(value)) return { key, type: "int64", value };
    if (typeof value === "number") return { key, type: "float64", value };
    if (typeof value === "boolean") return { key, type: "bool", value };
    return { key, type: "string", value: typeof value === "string" ? value : JSON.stringify(value) };
  });

/** Each span is its tags, its events as `[name, attributes]`, and other fields. They are a second apart. */
export const jaegerTrace = (traceID, ...spans) => ({
  traceID,
  spans: spans.map(([tags, events = [], fields], index) => ({
    traceID,
    spanID: String(index + 1).padStart(16, "0"),
    operationName: "span",
    references: [],
    startTime: (START + index * 1000) * 1000 + 123,
    duration: 500_000,
    tags: tagsOf(tags),
    logs: events.map(([event, attributes]) => ({ fields: tagsOf({ event, ...attributes }) })),
    processID: "p1",
    ...fields,
  })),
  processes: { p1: { serviceName: "shop", tags: [] } },
});

/** What the readers make of a file with this JSON value, or this text. */
export function imported(file) {
  const { posts, ...rest } = readImport(typeof file === "string" ? file : JSON.stringify(file));
  const batches = posts.map(({ batch }) => batch);
  const steps = batches.flatMap((batch) => batch.steps ?? []);
  const tool_calls = batches.flatMap((batch) => batch.tool_calls ?? []);
  return { ...rest, steps, tool_calls, batch: { steps, tool_calls } };
}

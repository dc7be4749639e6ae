import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";

const bytesOf = (name) => readFileSync(join(process.env.CORPUS_DIR, name));

const parseLines = (bytes) =>
  String(bytes)
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => JSON.parse(line));

const read = (name) => parseLines(bytesOf(name));

export const faults = () => read("faults.jsonl");

/** Each run of an agent program, with its labels and its `calls`. */
export const programs = () =>
  Object.entries(JSON.parse(bytesOf("programs/truth.json"))).map(([name, labels]) => ({
    name,
    ...labels,
    calls: parseLines(gunzipSync(bytesOf(`programs/${name}.jsonl.gz`))),
  }));

export const conversations = () => read("exchanges.jsonl");

export const pricedCalls = () => read("prices.jsonl");

/** Each run with its `calls`: the messages sent, and the reply. */
export const runs = () =>
  read("runs.jsonl").map((run) => ({
    ...run,
    calls: run.requests
      ? run.requests.map((messages, at) => ({ messages, reply: run.replies?.[at] }))
      : run.messages.flatMap((reply, at) =>
          reply.role === "assistant" && at > 0 ? [{ messages: run.messages.slice(0, at), reply }] : [],
        ),
  }));

export const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text).join("\n") : (content ?? "");

export const responseBytes = (exchange) =>
  exchange.response_base64 ? Buffer.from(exchange.response_base64, "base64") : Buffer.from(exchange.response_body);

/** A conversation's exchanges as the steps of a post. */
export const stepsOfExchanges = (trace_id, exchanges) =>
  exchanges.map(({ url, status, request_body: request, response_body: response, response_base64 }) => ({
    trace_id,
    url,
    status,
    request,
    response,
    response_base64,
  }));

/** A program's calls as the steps of a post. */
export const stepsOfCalls = (trace_id, calls) =>
  calls.map(({ url, request, response, status }) => ({ trace_id, url, request, response, status }));

import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseReply } from "../../worker/formats/parse.ts";
import { event, frame, sse, WIRES } from "../support/wire.ts";

const read = (body, status = 200) =>
  parseReply(Buffer.from(typeof body === "string" || Buffer.isBuffer(body) ? body : JSON.stringify(body)), status);
const words = fc.string({ unit: fc.constantFrom(...'ab "\\{}[]\né'.split(""), "😀"), minLength: 1, maxLength: 30 });
const replies = fc.record({ thought: words, text: words, args: words.map((city) => ({ stops: [{ city }] })) });
const REPLY = { thought: "Think.", text: "It is {sunny} today.", args: { stops: [{ city: "Oslo" }] } };

const cutter = (sizes) => (text) => {
  const pieces = [];
  for (let at = 0; at < text.length; at += pieces.at(-1).length)
    pieces.push(text.slice(at, at + sizes[pieces.length % sizes.length]));
  return pieces;
};
const textOf = (reply) => reply.blocks.find(({ kind }) => kind === "text")?.text ?? "";

describe.each(Object.keys(WIRES))("%s", (name) => {
  const { whole, stream } = WIRES[name];

  test("a stream folds to the unstreamed response, wherever its chunks are cut", async () => {
    await fc.assert(
      fc.asyncProperty(replies, fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 }), async (reply, sizes) => {
        const folded = read(stream(reply, cutter(sizes)));
        expect(folded).toEqual({ ...read(whole(reply)), streamed: true });
        expect(folded).toMatchObject({ finished: true, usage: { prompt: 30, completion: 7, total: 37 } });
        expect(textOf(folded)).toBe(reply.text);
        expect(JSON.parse(folded.blocks.at(-1).text)).toEqual(reply.args);
      }),
      { seed: 1, numRuns: 200 },
    );
  });

  test("a stream that ends at any byte keeps the text that came before", () => {
    const bytes = Buffer.from(stream(REPLY, cutter([5])));
    const seen = [...bytes.keys()].map((end) => read(bytes.subarray(0, end)));
    expect([...new Set(seen.map(textOf))]).toEqual(["", "It is", "It is {sun", "It is {sunny} t", REPLY.text]);
    expect(seen.filter((reply) => reply.finished && reply.blocks.at(-1)?.kind !== "tool_call")).toEqual([]);
  });
});

const said = (text) => event("contentBlockDelta", { contentBlockIndex: 0, delta: { text } });

test("a frame with any byte changed ends an event stream", () => {
  for (const at of said("two").keys()) {
    const bad = said("two");
    bad[at] ^= 0x10;
    expect(textOf(read(Buffer.concat([said("one"), bad, said("three")])))).toBe("one");
  }
  expect(textOf(read(Buffer.concat([said("one"), Buffer.alloc(64)])))).toBe("one");
});

test("a failure inside a stream is an error, and keeps what came before", () => {
  const exception = frame({ ":exception-type": "validationException" }, { message: "Input is too long." });
  const error = { message: "Input is too long.", code: "validationException", overflow: true };
  expect(read(exception).error).toEqual(error);
  const reply = read(Buffer.concat([said("Half"), exception]));
  expect([textOf(reply), reply.error, reply.finished]).toEqual(["Half", error, false]);
  expect(read(Buffer.concat([WIRES["Claude on Bedrock"].stream(REPLY, cutter([9])), exception])).error).toEqual(error);

  const chunk = { candidates: [{ content: { parts: [{ text: "Half" }] } }] };
  const failure = { error: { code: 503, message: "Overloaded", status: "UNAVAILABLE" } };
  for (const body of [
    sse([chunk, failure]),
    sse([chunk]) + JSON.stringify(failure, null, 2),
    [chunk, failure],
    sse([
      { type: "text-delta", id: "0", delta: "Half" },
      { type: "error", ...failure },
    ]),
  ]) {
    expect([textOf(read(body)), read(body).error.code]).toEqual(["Half", "UNAVAILABLE"]);
  }
});

test("streamed arguments cannot reach a prototype or make a huge list", () => {
  const partialArgs = ["$.__proto__.x", "$.constructor.prototype.x", "$.a[4000000000]", "$.a.length"].map(
    (jsonPath) => ({
      jsonPath,
      numberValue: 4e9,
    }),
  );
  const reply = read([{ candidates: [{ content: { parts: [{ functionCall: { name: "f", partialArgs } }] } }] }]);
  expect(reply.blocks[0].text).toBe('{"constructor":{"prototype":{"x":4000000000}},"a":[]}');
  expect({}.x).toBeUndefined();
});

test("Gemini's finish reasons are read by name or number, and its blocks as refusals", () => {
  const ended = (finishReason, more) => read({ candidates: [{ finishReason }], ...more });
  expect(ended(2)).toMatchObject({ stopReason: "MAX_TOKENS", cutOff: true });
  expect(ended("SAFETY").refused).toBe(true);
  expect(ended(9)).toMatchObject({ stopReason: "SPII", refused: true });
  expect(ended(9, { createTime: "2026-01-01" })).toMatchObject({
    stopReason: "MALFORMED_FUNCTION_CALL",
    refused: false,
  });
  expect(read(sse([{ prompt_feedback: { block_reason: "OTHER" } }]))).toMatchObject({ refused: true, finished: true });
});

test("usage is read from each place that it is reported in", () => {
  const usage_metadata = { prompt_token_count: 10, tool_use_prompt_token_count: 90, total_token_count: 100 };
  expect(read({ usage_metadata }).usage).toMatchObject({
    prompt: 10,
    completion: 0,
    total: 10,
    extra: [{ prompt: 90 }],
  });
  expect(read({ content: [], finishReason: "length", usage: { inputTokens: 9, cachedInputTokens: 4 } })).toMatchObject({
    cutOff: true,
    usage: { prompt: 9, cacheRead: 4, completion: null },
  });
  const rest = read({ success: true, errors: [], result: WIRES["Workers AI"].whole(REPLY) });
  expect([textOf(rest), rest.usage.prompt, rest.error]).toEqual([REPLY.text, 30, undefined]);
});

test.each([
  [
    "Chat's counts beside empty ones of Responses",
    { prompt_tokens: 30, completion_tokens: 7, input_tokens: 0, output_tokens: 0 },
    { prompt: 30, completion: 7, total: 37 },
  ],
  [
    "Chat's whole prompt beside Anthropic's cache counts",
    { prompt_tokens: 30, cache_read_input_tokens: 20, cache_creation_input_tokens: 4, cached_tokens: 0 },
    { prompt: 30, cacheRead: 20, cacheWrite: 4 },
  ],
  [
    "Anthropic's counts, which leave cached tokens out",
    { input_tokens: 6, output_tokens: 7, cache_read_input_tokens: 20, cache_creation_input_tokens: 4 },
    { prompt: 30, total: 37, cacheRead: 20 },
  ],
  [
    "the counts of Responses, which include them",
    { input_tokens: 30, input_tokens_details: { cached_tokens: 20 } },
    { prompt: 30, completion: null, total: null, cacheRead: 20 },
  ],
  ["AI SDK 5's counts", { inputTokens: 30, cachedInputTokens: 20 }, { prompt: 30, cacheRead: 20 }],
  ["Converse's counts", { inputTokens: 10, cacheReadInputTokens: 20 }, { prompt: 30, cacheRead: 20 }],
])("a Chat response is read right when a gateway gives it %s", (_, usage, expected) => {
  expect(read({ choices: [], usage }).usage).toMatchObject(expected);
});

test("a reply's blocks say which choice they are in, by its place in the body", () => {
  const said = (body) => read(body).blocks.map(({ text, choice }) => ({ text, choice }));
  expect(said({ choices: [null, { message: { content: "No" } }] })).toEqual([
    { text: "No", choice: { index: 1, path: "choices[1].message" } },
  ]);
  expect(said({ candidates: [null, { content: { parts: [{ text: "No" }] } }] })).toEqual([
    { text: "No", choice: { index: 1, path: "candidates[1].content" } },
  ]);
  expect(said({ type: "message", content: [{ type: "text", text: "No" }] })).toEqual([{ text: "No" }]);
});

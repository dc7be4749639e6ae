import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseReply, parseRequest } from "../../worker/formats/parse.ts";
import { conversations, responseBytes } from "../support/corpus.ts";
import { useService } from "../support/service.ts";

const service = useService();

/** Every flat run of numbers that a response reports as usage, found by scanning its text and not by parsing it. */
function reported(exchange) {
  const text = responseBytes(exchange).toString("latin1");
  const numbers = {};
  for (const start of text.matchAll(/(?<!\\)"(usage|usageMetadata)":\s*\{/g)) {
    let [end, depth] = [start.index + start[0].length, 1];
    while (depth > 0) depth += { "{": 1, "}": -1 }[text[end++]] ?? 0;
    // Lists break the counts down, under the same names.
    const own = text.slice(start.index, end).replaceAll(/\[[^\]]*\]/g, "");
    for (const [, name, value] of own.matchAll(/"(\w+)":\s*(\d+)/g)) numbers[name] = Number(value);
  }
  return numbers;
}

const sum = (first, ...rest) => (first === undefined ? null : rest.reduce((all, each) => all + (each ?? 0), first));

/** The whole input, the output and the cached input, as each provider's reference defines them. */
const MEANINGS = {
  "openai-chat": (n) => [n.prompt_tokens, n.completion_tokens, n.cached_tokens ?? n.prompt_cache_hit_tokens],
  "openai-responses": (n) => [n.input_tokens, n.output_tokens, n.cached_tokens],
  "anthropic-messages": (n) => [
    sum(n.input_tokens, n.cache_read_input_tokens, n.cache_creation_input_tokens),
    n.output_tokens,
    n.cache_read_input_tokens,
  ],
  gemini: (n) =>
    n.promptTokenCount === undefined
      ? []
      : [n.promptTokenCount, sum(0, n.candidatesTokenCount, n.thoughtsTokenCount), n.cachedContentTokenCount ?? 0],
  "bedrock-converse": (n) => [
    sum(n.inputTokens, n.cacheReadInputTokens, n.cacheWriteInputTokens),
    n.outputTokens,
    n.cacheReadInputTokens,
  ],
};

test.each(conversations())("$id parses into blocks, with the usage that it reports", async ({ id, api, exchanges }) => {
  // The responses reach the SDK in chunks that are cut at random bytes.
  const sizes = await fc.sample(fc.integer({ min: 1, max: 300 }), { seed: id.length, numRuns: 50 });
  for (const [step_index, exchange] of exchanges.entries()) {
    const { url, status, request_body, content_type } = exchange;
    const bytes = responseBytes(exchange);
    const chunks = [];
    for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
      chunks.push(bytes.subarray(at, at + sizes[chunks.length % sizes.length]));
    const trace_id = `${id} ${step_index}`;
    const trace = service.trace({
      id: trace_id,
      fetch: async () =>
        new Response(ReadableStream.from(chunks), { status, headers: { "content-type": content_type } }),
    });
    await (await trace.fetch(url, { method: "POST", body: request_body })).arrayBuffer();
    await trace.flush();

    const pages = await service.pages("get_step_context", { trace_id, step_index: 0, view: "outline" });
    const { format, model, token_counts: counts } = pages[0].model_call;
    expect(format).toBe(api);
    expect(model).toBeTruthy();
    expect(pages[0].blocks.length).toBeGreaterThan(0);
    const [prompt = null, completion = null, cached = null] = MEANINGS[api](reported(exchange));
    expect([counts.prompt_tokens, counts.completion_tokens, counts.cache_read_tokens ?? null]).toEqual([
      prompt,
      completion,
      cached,
    ]);

    const reply = parseReply(bytes, status);
    expect(reply.error !== undefined || (reply.format === api && reply.finished)).toBe(true);
    for (const block of [...parseRequest(Buffer.from(request_body), url).blocks, ...reply.blocks]) {
      if (block.kind !== "other") expect(block.text, block.path).not.toMatch(/[A-Za-z\d+/]{400}/);
    }
  }
});

/** `value` with some of its parts swapped for values of other types. */
function damaged(value, next) {
  const odd = [null, 7, "x", true, [], {}, [null], [[]], { toString: 1 }];
  if (next() % 12 === 0) return structuredClone(odd[next() % odd.length]);
  if (Array.isArray(value)) return value.map((each) => damaged(each, next));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, damaged(each, next)]));
}

test("no parser throws on a recording whose fields have the wrong types", () => {
  let state = 1;
  const next = () => (state = Math.imul(state, 1_103_515_245) + 12_345) >>> 8;
  const damage = (json) => JSON.stringify(damaged(JSON.parse(json), next));
  for (const { url, request_body, response_body = "{}" } of conversations().flatMap((each) => each.exchanges)) {
    for (let round = 0; round < 10; round++) {
      const response = /^\s*[[{]/.test(response_body)
        ? damage(response_body)
        : response_body.replaceAll(/(?<=^data: )\{[^\r\n]*/gm, damage);
      expect(() => [
        parseRequest(Buffer.from(damage(request_body)), url),
        parseReply(Buffer.from(response), 200),
      ]).not.toThrow();
    }
  }
});

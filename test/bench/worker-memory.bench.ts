import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { report } from "../support/measure.ts";
import { MeteredService } from "../support/memory.ts";
import { newId } from "../support/service.ts";
import { GEN_AI, otlpJson } from "../support/spans.ts";
import { htmlParts, signIn } from "../support/viewer.ts";
import { analyse, started, toolLoop } from "../support/workloads.ts";

const MB = 2 ** 20;

/** Reports the peak of each piece of work, done in turn on one new service. Each must have been measured. */
async function expectPeaks(title, step, plan, most = 128) {
  const service = await started(new MeteredService(), { step });
  const rows = [];
  const works = await plan(service);
  await service.peak();
  for (const [name, work] of Object.entries(works)) {
    await work();
    rows.push([name, await service.peak(), most]);
  }
  report(`Peak memory (MB) ${title}, sampled every ${step} MB`, rows);
  expect(rows.filter(([, peak]) => !(peak > 0))).toEqual([]);
}

let pool;
/** Each gives about `bytes` of UTF-8. One character past Latin-1 makes V8 hold a whole text at two bytes a character. */
const TEXTS = {
  ASCII: (bytes, from = 0) => (pool ??= prose("pool", 36 * MB)).slice(from, from + bytes),
  CJK: (bytes, from) =>
    Buffer.from(Uint16Array.from(Buffer.from(TEXTS.ASCII(bytes / 3, from)), (code) => 0x4e00 + code).buffer).toString(
      "utf16le",
    ),
  "ASCII with a dash": (bytes, from) => `—${TEXTS.ASCII(bytes, from)}`,
};
const wide = TEXTS["ASCII with a dash"];

/** Messages of `size` bytes that take turns, and all differ. */
const chat = (count, size, from = 0) =>
  Array.from({ length: count }, (_, at) => (at % 2 ? assistant : user)(wide(size, from + at * size)));

const POST = 10 * MB - 2000;

test("memory at rest and in ingest", async () => {
  await expectPeaks("at rest and for a post of 10 MB", 8, (service) => {
    async function send(path, value, gzip = false) {
      const text = typeof value === "string" ? value : JSON.stringify(value);
      expect(Buffer.byteLength(text)).toBeGreaterThan(9.5 * MB);
      const init = gzip
        ? { body: gzipSync(text, { level: 1 }), headers: { "content-encoding": "gzip" } }
        : { body: text };
      const reply = await service.json(path, { method: "POST", ...init });
      expect([reply.status, reply.rejected ?? reply.partialSuccess ?? []]).toEqual([200, []]);
    }
    const one = (text, id = newId()) => new Run(id).step([user(text)], assistant("Done"));
    function many(idOf) {
      const steps = Array.from({ length: 2000 }, (_, at) => ({
        ...one(wide(4800, at * 4800), idOf()).steps[0],
        step_id: `s${at}`,
      }));
      return { steps };
    }
    const asObject = (messages) => ({ steps: [{ trace_id: newId(), request: { model: "gpt-4o", messages } }] });
    const spans = () => {
      const messages = JSON.stringify([{ role: "user", parts: [{ type: "text", content: wide(POST) }] }]);
      return otlpJson(crypto.randomUUID().replaceAll("-", ""), [{ ...GEN_AI, "gen_ai.input.messages": messages }]);
    };
    const exported = () =>
      [
        { type: "header", format: "ctxtrail-export", schema_version: "1.0" },
        { type: "step", ...one(wide(POST)).steps[0] },
        { type: "end", records: 1 },
      ]
        .map((line) => JSON.stringify(line))
        .join("\n");
    return {
      "at rest": () => service.json("/v1/traces"),
      ...Object.fromEntries(
        Object.entries(TEXTS).map(([name, text]) => [
          `one body, ${name}`,
          () => send("/v1/steps", one(text(POST)).batch),
        ]),
      ),
      "one body, gzipped": () => send("/v1/steps", one(wide(POST)).batch, true),
      "one body, in a trace that has three others": async () => {
        for (let at = 0; at < 4; at++)
          await send("/v1/steps", { steps: [{ ...one(wide(POST, at * 8 * MB), "four").steps[0], step_id: `s${at}` }] });
      },
      "one tool result": () => send("/v1/steps", new Run(newId()).tool("read", {}, wide(POST)).batch),
      "2,000 records of one trace": () =>
        send(
          "/v1/steps",
          many(() => "one-of-many-x"),
        ),
      "2,000 records of 2,000 traces": () => send("/v1/steps", many(newId)),
      "a request as an object": () => send("/v1/steps", asObject([user(wide(POST))])),
      "a request as an object of 250,000 messages": () => send("/v1/steps", asObject(chat(250_000, 6))),
      OTLP: () => send("/v1/traces", spans()),
      "OTLP, gzipped": () => send("/v1/traces", spans(), true),
      import: () => send("/v1/import", exported()),
    };
  });
});

/** Posts a step for each list of messages, as deltas. */
async function postEach(service, id, lists) {
  const [run, encode] = [new Run(id), deltaEncoder()];
  for (const messages of lists)
    await service.store({ steps: [encode(run.step(messages, assistant("Done")).steps.at(-1))] });
  return run.steps.map(({ request }) => Buffer.byteLength(request));
}

async function get(service, path, init) {
  const response = await service.fetch(path, init);
  const text = await response.text();
  expect(response.status, text.slice(0, 300)).toBe(200);
  return { text, cursor: response.headers.get("ctxtrail-next-cursor") };
}

/** Analysis, and then each way to read `step`. */
async function readers(service, trace_id, step) {
  const cookie = await signIn(service);
  const at = { trace_id, step_index: step };
  const tool = (name, args) => () => service.call(name, args);
  const page = (path) => () => get(service, `/projects/default/traces/${trace_id}${path}`, { headers: { cookie } });
  return {
    analysis: () => analyse(service, trace_id),
    get_trace: tool("get_trace", { trace_id }),
    get_step_context: tool("get_step_context", at),
    "get_step_context, outline": tool("get_step_context", { ...at, view: "outline" }),
    read_block: tool("read_block", { ...at, path: "messages[0]" }),
    diff_step_contexts: tool("diff_step_contexts", { trace_id, step_b: step }),
    search_context: tool("search_context", { trace_id, query: "text that is nowhere" }),
    assess_context: tool("assess_context", at),
    plan_eviction: tool("plan_eviction", at),
    "the viewer's trace page": page(""),
    "the viewer's step page": page(`/steps/s${step}`),
    "export as JSON Lines": async () => {
      for (let cursor = ""; cursor !== null;)
        ({ cursor } = await get(service, `/v1/traces/${trace_id}/export${cursor && `?cursor=${cursor}`}`));
    },
    // Of a long trace only the first part, which also holds the list of all steps.
    "export as HTML": () =>
      step < 100 ? htmlParts(service, trace_id) : get(service, `/v1/traces/${trace_id}/export?format=html`),
  };
}

test("memory for a request of 32 MB", async () => {
  await expectPeaks("for a request of 32 MB, rebuilt from deltas", 8, (service) => {
    const parts = chat(4, 8 * MB - 100);
    const lists = parts.map((_, at) => parts.slice(0, at + 1));
    return {
      ingest: async () => expect((await postEach(service, "huge", lists))[3]).toBeGreaterThan(31.9 * MB),
      analysis: () => analyse(service, "huge"),
      download: async () => expect((await service.bytes("huge", 3)).length).toBeGreaterThan(31.9 * MB),
      "a raw page": () => service.call("get_step_context", { trace_id: "huge", step_index: 3, view: "raw" }),
      "export as HTML": () => htmlParts(service, "huge"),
    };
  });
});

/** No post holds 12 MB, so half of each request that shares nothing with the last comes before it. */
const growing = (messages) => [messages.slice(0, messages.length / 2), messages];

function siblings() {
  const shared = chat(3, MB - 200);
  return [shared, ...[0, 1, 2].map((at) => [...shared, ...chat(9, MB - 200, (3 + 9 * at) * MB)])];
}

function sliding(count, size) {
  const all = chat(1.2 * count, size);
  return [...growing(all.slice(0, count)), all.slice(-count)];
}

test.each([
  ["12 messages of 1 MB, of which 9 are new in each", 8, siblings],
  ["25,000 messages of 500 bytes, in a sliding window", 16, () => sliding(25_000, 465)],
])("memory for requests of 12 MB, as %s", async (title, step, lists) => {
  await expectPeaks(`for requests of 12 MB, as ${title}`, step, async (service) => {
    const sizes = await postEach(service, "large", lists());
    expect(Math.ceil(sizes.at(-1) / MB)).toBe(12);
    return readers(service, "large", sizes.length - 1);
  });
});

test("memory for a request of too many messages to analyse", async () => {
  await expectPeaks("for a request of 12 MB, as 300,000 messages", 8, async (service) => {
    await postEach(service, "tiny", growing(chat(300_000, 6)));
    const { analysis, get_step_context, search_context } = await readers(service, "tiny", 1);
    return { analysis, get_step_context, search_context, "export as HTML": () => htmlParts(service, "tiny") };
  });
});

test("memory for a trace of 10,000 steps", async () => {
  await expectPeaks("for a trace of 10,000 steps", 32, async (service) => {
    const posts = [...toolLoop("long", { length: 10_000, rules: 600, output: 200, kept: 6 })];
    while (posts.length > 0) {
      const some = posts.splice(0, 1000);
      await service.store({
        steps: some.flatMap(({ steps }) => steps),
        tool_calls: some.flatMap((post) => post.tool_calls),
      });
    }
    return readers(service, "long", 9999);
  });
});

test("memory to export a request that repeats nothing", async () => {
  await expectPeaks("for a first request of 10 MB, as 25,000 messages", 16, async (service) => {
    await postEach(service, "first", [[...chat(5000, 1850), ...chat(20_000, 6)]]);
    await analyse(service, "first");
    return { "export as HTML": () => htmlParts(service, "first") };
  });
});

/** Sends a request until it is admitted. It waits less than it is told to, so that requests keep meeting. */
async function untilAdmitted(service, path, init) {
  for (;;) {
    const response = await service.fetch(path, init);
    const text = await response.text();
    if (response.status !== 503) return expect(response.status, text.slice(0, 300)).toBe(200);
    await sleep(200);
  }
}

const atOnce = (count, work) => Promise.all(Array.from({ length: count }, (_, at) => work(at)));

/** A Chat Completions stream of 8.6 MB, in chunks of four characters. */
function longStream(text) {
  const chunk = (delta, finish_reason = null) => {
    const choices = [{ index: 0, delta, logprobs: null, finish_reason }];
    const head = {
      id: "chatcmpl-0123456789",
      object: "chat.completion.chunk",
      created: 1_796_000_000,
      model: "gpt-4o",
    };
    return `data: ${JSON.stringify({ ...head, choices })}\n\n`;
  };
  const count = Math.floor((8.6 * MB) / chunk({ content: "four" }).length);
  const chunks = Array.from({ length: count }, (_, at) => chunk({ content: text.slice(4 * at, 4 * at + 4) }));
  return `${chunks.join("")}${chunk({}, "stop")}data: [DONE]\n\n`;
}

test("memory for large work that comes at once", async () => {
  await expectPeaks(
    "for large work that comes at once",
    8,
    (service) => {
      async function posts(encode, headers) {
        await service.setDatabases({ putDelayMs: 1500 });
        await atOnce(3, (at) => {
          const { batch } = new Run(newId()).step([user(wide(9 * MB, at * 9 * MB))], assistant("Done"));
          return untilAdmitted(service, "/v1/steps", { method: "POST", body: encode(JSON.stringify(batch)), headers });
        });
        await service.setDatabases({ putDelayMs: 0 });
      }
      async function storeStreams(text) {
        const response = longStream(text);
        for (let trace = 0; trace < 6; trace++)
          await service.store(new Run(newId()).step([user("Write it all")], undefined, { response }).batch);
      }
      async function cron() {
        await service.cron();
        expect((await service.json("/v1/usage")).projects[0].waiting_traces).toBe(0);
      }
      const ofSix = (path) => () => atOnce(6, (at) => untilAdmitted(service, `/v1/traces/five-${at}/${path}`));
      return {
        "storing six streams of 8.6 MB": () => storeStreams(wide(MB)),
        "the cron trigger on them": cron,
        "storing six that repeat one word": () => storeStreams(`—${"word".repeat(MB / 4)}`),
        "the cron trigger on those": cron,
        "three posts of 9 MB, with slow storage": () => posts((text) => text),
        "the same, gzipped": () => posts((text) => gzipSync(text, { level: 1 }), { "content-encoding": "gzip" }),
        "storing six traces of 5 MB": async () => {
          for (let at = 0; at < 6; at++) {
            const messages = chat(11, (5 * MB) / 11, at * 5 * MB);
            await postEach(service, `five-${at}`, [messages.slice(0, 7), messages.slice(0, 9), messages]);
          }
        },
        "all six explained": ofSix("explanation"),
        "all six exported": ofSix("export"),
      };
    },
    110,
  );
});

// Valid samples, damaged at random, through every way in. Whatever is stored must then be readable in every way.
import { PbfWriter } from "pbf";
import { beforeAll, describe, expect, test } from "vitest";
import { sha256 } from "../../worker/text.ts";
import { assistant, calls, completion, result, schema, START, system, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { loop, window } from "../support/loop.ts";
import { mutateBody, mutateBytes, mutateValue } from "../support/mutate.ts";
import { randomOf, seeds } from "../support/random.ts";
import { pathReadings, readerOf, toolReadings } from "../support/readings.ts";
import { FOUND, SAMPLES } from "../support/samples.ts";
import { newId, useService } from "../support/service.ts";
import { DIALECTS, otlpJson } from "../support/spans.ts";

const service = useService();
let read;
beforeAll(async () => {
  read = await readerOf(service);
});

const times = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const failures = (replies) =>
  replies.filter(({ status }) => status >= 500).map(({ path, text }) => `${path}: ${text.slice(-300)}`);

async function send(path, body, type = "application/json") {
  const response = await service.fetch(path, { method: "POST", body, headers: { "content-type": type } });
  const reply = { path, status: response.status, text: await response.text() };
  expect(failures([reply]), Buffer.from(body).toString().slice(0, 20_000)).toEqual([]);
  return reply;
}

/** Analysis and the HTML export go through every step. The MCP client checks each result against its schema. */
async function expectReadable(id, random) {
  const { step_count } = await service.call("get_trace", { trace_id: id });
  const step = random.below(step_count);
  const replies = await Promise.all(pathReadings(id, step).map((path) => read(path)));
  expect(failures(replies)).toEqual([]);
  const results = await Promise.all(toolReadings(id, step).map(([name, args]) => service.result(name, args)));
  expect(results.map(({ content }) => content[0].text).filter((text) => /^(internal|integrity):/.test(text))).toEqual(
    [],
  );
  await service.send("DELETE", `/v1/traces/${id}`);
}

const FIELDS = { resourceSpans: 1, scopeSpans: 2, spans: 2, traceId: 1, spanId: 2, startTimeUnixNano: 7 };
const ATTRIBUTE_FIELDS = { attributes: 9, key: 1, value: 2, stringValue: 1, doubleValue: 4 };

/** OTLP's JSON as protobuf. A value of the wrong type is written as that type. */
function writeFields(message, pbf) {
  for (const [name, values] of Object.entries(message ?? {})) {
    const field = Number({ __proto__: null, ...FIELDS, ...ATTRIBUTE_FIELDS }[name] ?? 5);
    for (const value of [values].flat()) {
      if (typeof value === "object") pbf.writeMessage(field, writeFields, value);
      else if (typeof value !== "string") pbf.writeDoubleField(field, Number(value));
      else if (name.endsWith("Nano")) pbf.writeFixed64Field(field, Number(value));
      else pbf.writeBytesField(field, Buffer.from(value, name.endsWith("Id") ? "hex" : "utf8"));
    }
  }
  return pbf;
}

const messages = [system("Rules"), user("Ask"), calls(["c", "t", {}]), result("c", "Found")];

describe.each(seeds(1))("with seed %i", (seed) => {
  test("requests, replies and streams in each wire format", async () => {
    const [random, trace_id] = [randomOf(seed), newId()];
    const steps = SAMPLES.flatMap(({ url, request, replies }, format) =>
      times(30, (at) => ({
        trace_id,
        started_at: START + 1000 * (30 * format + at),
        url: random.chance(0.9) ? url : random.pick(SAMPLES).url,
        status: random.pick([200, 200, 200, 400]),
        request_base64: mutateBody(JSON.stringify(request), random).toString("base64"),
        response_base64: mutateBody(random.pick(replies), random).toString("base64"),
      })),
    );
    const tool_calls = steps.map(({ started_at }) => ({
      trace_id,
      started_at: started_at - 500,
      tool_name: "find",
      ...mutateValue([{ args_raw: { city: "Oslo" }, result_as_returned: { output: FOUND } }], random, 1)?.[0],
    }));
    await service.post({ steps, tool_calls });
    expect((await service.call("get_trace", { trace_id })).step_count).toBe(steps.length);
    const views = times(20, () => `/v1/traces/${trace_id}/steps/${random.below(steps.length)}`);
    expect(failures(await Promise.all(views.map((path) => read(path))))).toEqual([]);
    await expectReadable(trace_id, random);
  });

  test("the fields of records", async () => {
    const [random, { id, batch }] = [randomOf(seed), loop({ send: window })];
    const more = { seq: 1, ended_at: START + 9000, agent_name: "a", fidelity: "wire", error: "No." };
    const omitted = { size: 5, sha256: sha256(""), reason: "Too large." };
    const samples = {
      steps: [
        ...batch.steps.map((step) => ({ ...step, ...more, metadata: { a: 1 }, mark: "m", outcome: "complete" })),
        { request_omitted: omitted, response_omitted: omitted, parent_agent: "p", partial: "Cut.", ...more },
      ],
      tool_calls: batch.tool_calls.map((call) => ({ ...call, ...more, tool_call_id: "c1", error: null })),
      tags: [{ label: "rules", texts: ["ba", "be"] }],
      gaps: [{ started_at: START, ended_at: START + 2000, count: 1, reason: "Lost." }],
    };
    const own = (at) => ({ trace_id: id, id: `e${at}`, step_id: `s${at}` });
    const lists = Object.entries(samples).map(([name, records]) => [
      name,
      times(150, (at) => mutateValue({ ...random.pick(records), ...own(at) }, random)),
    ]);
    const { accepted, rejected } = JSON.parse(
      (await send("/v1/steps", JSON.stringify(Object.fromEntries(lists)))).text,
    );
    expect(Math.min(accepted, rejected.length)).toBeGreaterThan(50);
    await expectReadable(id, random);
  });

  test("deltas, each of which is refused, or read back exactly, or found to be damaged", async () => {
    const [random, { id, steps }] = [randomOf(seed), loop({ send: window, turns: 8 })];
    const sound = steps.map(deltaEncoder());
    const changed = times(200, (at) => {
      const step = random.pick(sound.slice(1));
      return { ...step, step_id: `d${at}`, request_delta: mutateValue(step.request_delta, random, 1) };
    });
    const { text } = await send("/v1/steps", JSON.stringify({ steps: [...sound, ...changed] }));
    const stored = changed.filter((_, at) => !text.includes(`"steps[${sound.length + at}]"`));
    expect(stored).not.toEqual([]);
    for (const { step_id, request_delta } of stored) {
      const reply = await read(`/v1/traces/${id}/steps/${step_id}/request`);
      const found = reply.status === 200 ? sha256(reply.text) : JSON.parse(reply.text).error.code;
      expect([request_delta.sha256, "integrity"]).toContain(found);
    }
    expect((await service.call("get_trace", { trace_id: id })).step_count).toBe(sound.length + stored.length);
    await service.send("DELETE", `/v1/traces/${id}`);
  });

  test("imports, and OTLP as JSON and as protobuf", async () => {
    const [random, run] = [randomOf(seed), loop({ turns: 2 })];
    await service.store(run.batch);
    const exported = (await read(`/v1/traces/${run.id}/export`)).text;
    const captured = {
      step_id: "s0",
      started_at: "2026-12-01T09:00:00Z",
      model_call: {
        provider: "openai",
        model: "gpt-4o",
        params: { tools: [schema("t")] },
        messages,
        response: completion(assistant("Done")),
        token_counts: { prompt_tokens: 30, completion_tokens: 7 },
        latency_ms: 5,
      },
      tool_calls: [{ tool_call_id: "c", tool_name: "t", result_as_returned: "Found it", result_as_inserted: "Found" }],
      truncation_events: [{ location: "tool" }],
    };
    const capture = JSON.stringify({ schema_version: "1.0", trace_id: run.id, metadata: {}, steps: [captured] });
    const spans = Object.values(DIALECTS).flatMap(({ model, tool }) => [
      model(messages, assistant("Done"), [schema("t")])[0],
      tool("c", "t", {}, "Found"),
    ]);
    const otlp = (round) =>
      otlpJson(
        sha256(run.id).slice(0, 32),
        ...spans.map((attributes, at) => [
          { ...mutateValue([attributes], random, 1)?.[0], "session.id": run.id },
          { spanId: sha256(`${round} ${at}`).slice(0, 16) },
        ]),
      );

    const statuses = new Set();
    for (let round = 0; round < 12; round++) {
      const renamed = (file) => file.replaceAll(/"s(\d)"/g, `"s$1 of ${round} in ${file.length}"`);
      const protobuf = writeFields(mutateValue(otlp(-round - 1), random, round % 2), new PbfWriter()).finish();
      const replies = [
        await send("/v1/import", mutateBody(renamed(exported), random)),
        await send("/v1/import", mutateBody(renamed(capture), random)),
        await send(random.pick(["/v1/traces", "/v1/import"]), mutateBody(JSON.stringify(otlp(round)), random)),
        await send("/v1/traces", round % 3 ? protobuf : mutateBytes(protobuf, random), "application/x-protobuf"),
      ];
      for (const { status } of replies) statuses.add(status);
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
    await expectReadable(run.id, random);
  });

  test("cursors, also those whose check holds", async () => {
    const [random, { id, batch }] = [randomOf(seed), loop({ send: window, turns: 20 })];
    await service.store(batch);
    const prefix = await service.db.prepare("SELECT prefix FROM traces WHERE trace_id = ?").bind(id).first("prefix");
    const scopes = (steps) => [
      ["html", prefix],
      ["export", prefix, steps?.[0]?.[1]],
    ];
    const replies = [];
    for (const path of pathReadings(id, 19).filter((each) => each.startsWith("/v1"))) {
      const paged = `${path}${path.includes("?") ? "&" : "?"}max_bytes=3000`;
      const response = await service.fetch(paged);
      const text = await response.text();
      const cursor = response.headers.get("ctxtrail-next-cursor") ?? /_cursor":"([\w-]+)"/.exec(text)?.[1];
      if (!cursor) continue;
      const parts = JSON.parse(Buffer.from(cursor, "base64url").toString());
      const sealed = scopes(parts[2]).findIndex((scope) =>
        sha256(JSON.stringify([scope, parts[0]])).startsWith(parts[3]),
      );
      for (let round = 0; round < 6; round++) {
        const changed = [mutateValue(parts, random, 1)].flat();
        if (sealed >= 0) changed[3] = sha256(JSON.stringify([scopes(changed[2])[sealed], changed[0]])).slice(0, 8);
        replies.push(await read(`${paged}&cursor=${Buffer.from(JSON.stringify(changed)).toString("base64url")}`));
      }
    }
    expect(replies.length).toBeGreaterThan(30);
    expect(failures(replies)).toEqual([]);
    await service.send("DELETE", `/v1/traces/${id}`);
  });
});

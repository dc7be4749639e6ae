import * as fc from "fast-check";
import { PbfWriter } from "pbf";
import { expect, test } from "vitest";
import { ServiceError } from "../../worker/errors.ts";
import { readImport } from "../../worker/ingest/readers/index.ts";
import { decodeRequest } from "../../worker/ingest/readers/otlp/protobuf.ts";
import { LIMITS } from "../../worker/limits.ts";
import { sha256 } from "../../worker/text.ts";
import { assistant, calls, result, schema, system, user } from "../support/chat.ts";
import { chatEntry, generation, har, jaegerTrace, observation } from "../support/recordings.ts";
import { DIALECTS, GEN_AI, otlpJson } from "../support/spans.ts";

const options = { seed: 20_261_225, numRuns: 1000 };
const TRACE = "ab".repeat(16);
const messages = [system("Rules"), user("Ask"), calls(["c", "t", {}]), result("c", "Found")];

const exportOf = (records, schema_version = "1.0") =>
  [{ type: "header", format: "ctxtrail-export", schema_version }, ...records, { type: "end", records: records.length }]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");
const step = (step_id, request = "{}") => ({ type: "step", trace_id: "t", step_id, request });

const spans = otlpJson(
  TRACE,
  ...Object.values(DIALECTS).flatMap(({ model, tool }) => [
    [model(messages, assistant("Done"), [schema("t")])[0]],
    [tool("c", "t", {}, "Found")],
  ]),
);
const capture = {
  schema_version: "1.0",
  trace_id: "t",
  steps: [
    {
      model_call: { messages, response: {}, token_counts: {} },
      tool_calls: [{ tool_name: "t", result_as_inserted: 1 }],
    },
  ],
};
const RECORDINGS = {
  HAR: har([chatEntry(0, messages, assistant("Done"), { headers: { "content-encoding": "gzip" } })]),
  Jaeger: { data: [jaegerTrace(TRACE, [GEN_AI, [["exception", { "exception.type": "E" }]]])] },
  Langfuse: {
    trace: { id: "lf", name: "shop", tags: ["a"], metadata: {} },
    observations: [
      generation(0, { messages, tools: [schema("t")] }, assistant("Done"), {
        usageDetails: { input: 1 },
        metadata: {},
      }),
      observation(1, "TOOL", { name: "t", input: {}, output: "Found", parentObservationId: "o0" }),
    ],
  },
};
const prettyPrinted = (lines) => lines.replaceAll(/^.+/gm, (line) => JSON.stringify(JSON.parse(line), null, 2));
const FILES = {
  export: exportOf([step("a"), step("b")]),
  "pretty-printed export": prettyPrinted(exportOf([step("a"), step("b")])),
  "ctx-capture": JSON.stringify(capture, null, 2),
  OTLP: JSON.stringify(spans, null, 2),
  ...Object.fromEntries(Object.entries(RECORDINGS).map(([name, file]) => [name, JSON.stringify(file, null, 2)])),
  "OTLP lines": `${JSON.stringify(spans)}\n${JSON.stringify(otlpJson("cd".repeat(16), [GEN_AI]))}\n`,
};
const batches = (text) => readImport(text).posts.map((post) => post.batch);

function expectNoCrash(read) {
  try {
    read();
  } catch (error) {
    expect(error).toBeInstanceOf(ServiceError);
  }
}

test.each(Object.entries(FILES))("%s reads the same with a BOM, CRLF and blank lines", (_name, text) => {
  expect(batches(text)).toHaveLength(1);
  expect(batches(`\ufeff\r\n${text.replaceAll("\n", "\r\n \r\n")}`)).toEqual(batches(text));
});

test.each(Object.entries(FILES))("a bad line of %s is named by number", (_name, text) => {
  const lines = text.trimEnd().split("\n");
  for (const at of [0, 1, lines.length >> 1, lines.length - 1])
    expect(() => readImport(lines.with(at, `oops ${lines[at]}`).join("\n"))).toThrow(
      `Line ${at + 1} is not valid JSON`,
    );
});

test("values in a row read the same however they are laid out, whatever their strings hold", async () => {
  const request = fc.string({ unit: fc.constantFrom("{", "}", "[", "]", '"', "\\", "\n", " ", "a") });
  const layout = fc.record({
    indent: fc.constantFrom(0, 2, "\t"),
    after: fc.constantFrom("", " ", "\n", "\r\n\uFEFF"),
  });
  await fc.assert(
    fc.property(fc.array(request, { minLength: 1 }), fc.array(layout, { minLength: 1 }), (requests, layouts) => {
      const text = exportOf(requests.map((each, at) => step(`s${at}`, each)));
      const lines = text.trimEnd().split("\n");
      const laidOut = lines.map((line, at) => {
        const { indent, after } = layouts[at % layouts.length];
        return JSON.stringify(JSON.parse(line), null, indent) + after;
      });
      expect(batches(laidOut.join(""))).toEqual(batches(text));
    }),
    { ...options, numRuns: 200 },
  );
});

test("a pretty-printed record is named by the line on which it begins", () => {
  const { rejected } = readImport(prettyPrinted(exportOf([step("a"), { type: "unknown" }])));
  expect(rejected).toMatchObject([{ path: "line 12" }]);
});

test("an export that is cut off anywhere, or lacks a line, is refused", () => {
  const text = FILES.export.trimEnd();
  for (let end = 0; end < text.length; end++) expect(() => readImport(text.slice(0, end))).toThrow(ServiceError);
  expect(() => readImport(text.split("\n").toSpliced(1, 1).join("\n"))).toThrow(/count at line 3/);
  expect(() => readImport(exportOf([], "2.0"))).toThrow(/"2.0"/);
});

test("posts fit the limits, and keep the order", () => {
  const records = Array.from({ length: 4500 }, (_, at) => step(`s${at}`, at % 1000 < 4 ? "é".repeat(2e6) : "{}"));
  const all = batches(exportOf(records));
  expect(all.flatMap((batch) => batch.steps.map((each) => each.step_id))).toEqual(records.map((each) => each.step_id));
  expect(Math.max(...all.map((batch) => Buffer.byteLength(JSON.stringify(batch))))).toBeLessThanOrEqual(
    LIMITS.postBytes,
  );
  expect(batches(exportOf(records.map(({ step_id }) => step(step_id)))).map((batch) => batch.steps.length)).toEqual([
    2000, 2000, 500,
  ]);
  expect(readImport(exportOf([step("huge", "x".repeat(11e6))])).warnings).toEqual([
    expect.stringMatching(/request of line 2 is too large/),
  ]);
});

test("the order of a span's attributes does not change its request", async () => {
  const shuffle = (list, seed) => list.toSorted((a, b) => sha256(seed + a.key).localeCompare(sha256(seed + b.key)));
  const requests = (text) => batches(text)[0].steps.map((each) => JSON.stringify(each.request));
  await fc.assert(
    fc.property(fc.nat(), (seed) => {
      const text = JSON.stringify(spans, (key, value) => (key === "attributes" ? shuffle(value, seed) : value));
      expect(requests(text)).toEqual(requests(FILES.OTLP));
    }),
    { ...options, numRuns: 50 },
  );
});

test("any value in any place of a file is read, or refused in our words", async () => {
  const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.json({ maxDepth: 2 }));
  await fc.assert(
    fc.property(fc.constantFrom(spans, capture), fc.nat(700), values, (file, place, odd) => {
      let seen = 0;
      const at = file === capture ? place % 40 : place;
      expectNoCrash(() => readImport(JSON.stringify(file, (_key, value) => (seen++ === at ? odd : value))));
    }),
    options,
  );
});

test.each(Object.entries(RECORDINGS))(
  "any value in any place of a %s file is read, or refused",
  async (_name, file) => {
    const values = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.json({ maxDepth: 2 }), fc.constant({ toString: 1 }));
    await fc.assert(
      fc.property(fc.nat(90), values, (place, odd) => {
        let seen = 0;
        expectNoCrash(() => readImport(JSON.stringify(file, (_key, value) => (seen++ === place ? odd : value))));
      }),
      options,
    );
  },
);

test("protobuf that is cut off is refused, and any bytes are read or refused", async () => {
  const nest = (pbf, [tag, ...tags]) =>
    tags.length > 0 ? pbf.writeMessage(tag, () => nest(pbf, tags), {}) : pbf.writeStringField(tag, "name");
  const pbf = new PbfWriter();
  nest(pbf, [1, 2, 2, 5]);
  const bytes = pbf.finish();
  expect(decodeRequest(bytes)).toEqual({ resourceSpans: [{ scopeSpans: [{ spans: [{ name: "name" }] }] }] });
  for (let end = 1; end < bytes.length; end++)
    expect(() => decodeRequest(bytes.subarray(0, end))).toThrow(ServiceError);
  await fc.assert(
    fc.property(fc.nat(bytes.length), fc.uint8Array(), (at, noise) =>
      expectNoCrash(() => decodeRequest(Buffer.concat([bytes.subarray(0, at), noise]))),
    ),
    options,
  );
});

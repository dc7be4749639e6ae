import { expect, test } from "vitest";
import {
  apiName,
  argument,
  field,
  joinWords,
  nextStep,
  Phrase,
  phrase,
  phrasesIn,
  route,
  tool,
  withNextStep,
  wordFor,
} from "../../worker/phrase.ts";

/** A surface that has a name for one tool, and for nothing else. */
const terminal = (reference) => (reference.tool === "get_trace" ? "ctxtrail show" : undefined);

test.each([
  [tool("get_trace"), "get_trace"],
  [tool("get_step_context", "raw"), 'get_step_context with view "raw"'],
  [route("/keys"), "GET /v1/keys"],
  [argument("cursor"), "cursor"],
  [argument("full", "true"), "full=true"],
  [field("gaps"), "gaps"],
])("in JSON, %j is %s", (reference, name) => {
  expect(JSON.stringify({ note: phrase`See ${reference}.` })).toBe(JSON.stringify({ note: `See ${name}.` }));
});

test("a surface uses its own name, and states a fact in the API's where it has none", () => {
  expect(wordFor(phrase`${tool("get_trace")} has ${field("gaps")}.`, terminal)).toBe("ctxtrail show has gaps.");
});

test("a next step is left out whole by a surface that lacks anything which it mentions", () => {
  const advised = (advice) => wordFor(withNextStep("No such step.", advice), terminal);
  expect(advised(phrase`${tool("get_trace")} lists them.`)).toBe("No such step. ctxtrail show lists them.");
  expect(advised(phrase`${tool("get_trace")} lists them in ${field("steps")}.`)).toBe("No such step.");
  expect(wordFor(nextStep(phrase`Give ${argument("cursor")}.`), terminal)).toBe("");
});

test("a next step within another is left out by itself", () => {
  const inner = nextStep(phrase`, with ${argument("cursor")}`);
  expect(wordFor(nextStep(phrase`Run ${tool("get_trace")}${inner}.`), terminal)).toBe("Run ctxtrail show.");
});

test("text that only looks like a mention stays as it is", () => {
  const captured = 'get_trace {"tool":"get_trace"} $&';
  expect(wordFor(captured, terminal)).toBe(captured);
  expect(wordFor(phrase`Found ${captured}`, terminal)).toBe(`Found ${captured}`);
});

test("a phrase takes numbers, zero included, and keeps the mentions of the phrases in it", () => {
  const inner = phrase`${tool("get_trace")}`;
  expect(phrase`${0} steps${""} in ${inner}`.parts).toEqual(["0", " steps", " in ", tool("get_trace")]);
});

test("joined words have a separator between each two", () => {
  expect(wordFor(joinWords(["a", phrase`${tool("get_trace")}`, "b"], ", "), terminal)).toBe("a, ctxtrail show, b");
  expect(wordFor(joinWords([], ", "), apiName)).toBe("");
});

test("a client can word a reply's phrases from their paths and parts alone", () => {
  const note = withNextStep("Cut.", phrase`${tool("get_trace")} has more.`);
  const reply = { summary: "plain", cursor: null, notes: ["plain", note], causes: [{ remedy: note }] };
  const placed = JSON.parse(JSON.stringify(phrasesIn(reply)));
  expect(placed.map(({ path }) => path)).toEqual([
    ["notes", 1],
    ["causes", 0, "remedy"],
  ]);
  expect(wordFor(new Phrase(placed[0].parts), terminal)).toBe("Cut. ctxtrail show has more.");
});

import { expect, test } from "vitest";
import { ContextLens, ValidationError } from "../../sdk/src/core/lens/index.ts";
import { prose } from "../support/chat.ts";
import { about, lensWith, severities } from "../support/lens.ts";

const offered = (lens, options = {}) => lens.planEviction(options).candidates.flatMap(({ memberIds }) => memberIds);

test("a plan leaves the user's latest message, a call that waits, and a result that is not yet read", () => {
  const lens = new ContextLens({ capacity: 1e6 });
  const after = (id, role, toolCallIds = []) => {
    lens.add(about("work", id), { id, role, toolCallIds });
    return offered(lens, { targetUtilization: 0 }).sort();
  };
  after("first", "user");
  after("reply", "assistant");
  expect([
    after("latest", "user"),
    after("call", "assistant", ["c"]),
    after("result", "tool", ["c"]),
    after("note", "system"),
    after("done", "assistant"),
  ]).toEqual([
    ["first", "reply"],
    ["first", "reply"],
    ["first", "reply"],
    ["first", "note", "reply"],
    ["call", "done", "first", "note", "reply", "result"],
  ]);
});

test("of two near copies the stale one goes, unless it is better protected", () => {
  const lens = lensWith(4);
  lens.add(`${prose("file", 2000)} limit = 1`, { id: "stale" });
  lens.add(`${prose("file", 2000)} limit = 2`, { id: "edited" });
  lens.setCapacity(lens.getCapacity().totalActiveTokens);
  expect(offered(lens, { targetTokens: 10, strategy: "erosion" })).toEqual(["stale"]);
  expect(lens.assess().patterns.patterns.find(({ name }) => name === "erosion").remediation).toMatchObject([
    { action: "deduplicate", segmentIds: [] },
    { action: "compact", segmentIds: ["edited"] },
  ]);
  lens.update("stale", { protection: "seed" });
  expect(offered(lens, { targetTokens: 10, strategy: "erosion" })).toEqual(["edited"]);
});

test("a plan drops the candidates that a larger one makes needless", () => {
  const lens = lensWith(4);
  lens.add(about("work", 9), { id: "large", tokenCount: 5000, importance: 1 });
  expect(offered(lens, { targetTokens: 1000 })).toEqual(["large"]);
});

test("an agent that follows its plans never overflows, though continuity collapses", () => {
  const lens = new ContextLens({ capacity: 1000 });
  for (let at = 0; at < 60; at++) {
    lens.add(about("work", at), { tokenCount: 100 });
    for (const id of offered(lens, { includeCompactionAlternatives: false })) lens.evict(id);
    expect(lens.getCapacity().utilization).toBeLessThanOrEqual(0.85);
  }
  expect(lens.planEviction({ strategy: "collapse", targetTokens: 500 }).shortfallReason).toContain("below 0.3");
});

test("a collapsed window can still give up its repeats", () => {
  const lens = lensWith(3);
  lens.add(about("work", 1), { id: "again" });
  lens.recordLoss(0.9);
  expect(offered(lens, { targetTokens: 10, strategy: "collapse" })).toEqual(["s1"]);
});

test("remedies name nothing that is pinned", () => {
  const lens = lensWith(1, { capacity: 1000 });
  lens.add("Rules", { id: "rules", protection: "pinned", tokenCount: 900 });
  expect(lens.assess().patterns.patterns[0].remediation[1]).toMatchObject({ action: "compact", segmentIds: ["s0"] });
});

test("a question under general instructions is no gap", () => {
  const lens = new ContextLens({ capacity: 1e6 });
  lens.add(about("rules", 0), { role: "system" });
  lens.add(about("work", 0), { role: "user" });
  lens.setTask(about("work", 0));
  expect([lens.assess().composite, severities(lens)]).toEqual([1, {}]);
});

test("two turns among many results are too few to warn of a fracture", () => {
  const lens = new ContextLens({ capacity: 1e6 });
  for (let at = 0; at < 9; at++) lens.add(about(`subject ${at}`, 0), { role: at % 3 ? "tool" : "assistant" });
  expect(severities(lens)).toEqual({ fracture: "watch" });
});

test("blank segments do not repeat each other", () => {
  const lens = lensWith(1);
  for (const id of ["a", "b", "c"]) lens.add(" ", { id, tokenCount: 1000 });
  expect(lens.assess().windowScores.density).toBe(1);
});

test("Chinese is compared wherever its words start, and its keywords are found", () => {
  const lens = new ContextLens({ capacity: 1e6 });
  for (const text of ["水壶坏了，想申请退货", "这个水壶的退货申请已通过"]) lens.add(text);
  lens.add("请问那水壶何时退货呢");
  expect(lens.assess().windowScores.coherence).toBe(1);
  const relevance = (keyword) => {
    lens.setTask({ description: "Handle the return", keywords: [keyword] });
    return lens.assess().segments[0].relevance;
  };
  expect(relevance("退货")).toBeGreaterThan(relevance("机票"));
});

test.each([{ tags: null }, { toolCallIds: null }, { origin: 5 }, { role: "developer" }])(
  "the option %j is refused, and spoils nothing",
  (options) => {
    const lens = lensWith(1);
    expect(() => lens.add("text", options)).toThrow(ValidationError);
    expect(() => lens.update("s0", options)).toThrow(ValidationError);
    expect(lens.assess().segmentCount).toBe(1);
  },
);

test("a candidate's reason gives its own relevance, which is not the window's", () => {
  const lens = new ContextLens({ capacity: 1e6 });
  lens.setTask({ description: about("work", "task") });
  lens.add(prose("aside", 300), { id: "aside" });
  lens.add(about("work", 1));
  const { reason, scores } = lens.planEviction({ targetUtilization: 0 }).candidates.find(({ id }) => id === "aside");
  expect(reason).toContain(`Its own relevance is ${scores.relevance.toFixed(2)}`);
});

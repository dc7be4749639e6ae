import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test, vi } from "vitest";
import * as api from "../../sdk/src/core/lens/index.ts";
import { schemas, validate } from "../../sdk/src/core/lens/schemas.ts";
import { prose } from "../support/chat.ts";
import { about, lensWith, severities } from "../support/lens.ts";

const { ContextLens } = api;
const ids = (lens) => lens.listSegments().map(({ id }) => id);
const codeOf = (work) => {
  try {
    return work();
  } catch (error) {
    return error instanceof api.ContextLensError ? error.code : error;
  }
};

test("segments keep their place through every edit, and come back to it", () => {
  const lens = lensWith(3);
  lens.update("s0", { content: "new", tags: ["a"], importance: 0.9 });
  lens.replace("s2", "other");
  expect(lens.compact("s1", "short")).toMatchObject({ origin: "summary:compacted", tokenCount: 2 });
  expect(lens.split("s0", (text) => [text, "more"])).toMatchObject([
    { id: "s0:0", tags: ["a"] },
    { id: "s0:1", importance: 0.9 },
  ]);
  lens.evict("s1");
  expect(ids(lens)).toEqual(["s0:0", "s0:1", "s2"]);
  lens.restore("s1");
  expect(ids(lens)).toEqual(["s0:0", "s0:1", "s1", "s2"]);
  expect([lens.add("twice").id, lens.add("twice")]).toEqual([
    ids(lens).at(-1),
    { isDuplicate: true, existingId: ids(lens).at(-1) },
  ]);
});

test("a group, and a call with its result, leave and return together, though ids are used again", () => {
  const lens = lensWith(3);
  for (const [id, role] of [
    ["call", "assistant"],
    ["result", "tool"],
    ["call2", "assistant"],
    ["result2", "tool"],
  ])
    lens.add(id, { id, role, toolCallIds: ["c"] });
  lens.createGroup("g", ["s0", "s2"]);
  expect([lens.evict("g"), lens.evict("result")].flat().map(({ id }) => id)).toEqual(["s0", "s2", "call", "result"]);
  expect(lens.restore("s2")).toHaveLength(2);
  expect(lens.assess().groups).toMatchObject([{ groupId: "g", memberCount: 2, integrityWarning: false }]);
});

test("each misuse has its own code, and changes nothing", () => {
  const lens = lensWith(2, { retainEvictedContent: false });
  lens.add("rules", { id: "pin", protection: "pinned" });
  lens.createGroup("g", ["s0"]);
  lens.evict("s1");
  const before = lens.snapshot().segments;
  const misuses = {
    INVALID_CONFIG: () => new ContextLens({ capacity: 10, patternThresholds: { gap: { watch: 0.1 } } }),
    INVALID_ARGUMENT: () => lens.seed([{ content: "fine" }, { content: "x", importance: 2 }]),
    SEGMENT_NOT_FOUND: () => lens.evict("none"),
    GROUP_NOT_FOUND: () => lens.dissolveGroup("none"),
    DUPLICATE_ID: () => lens.add("x", { id: "g" }),
    INVALID_STATE: () => lens.evict("s1"),
    PROTECTION_VIOLATION: () => lens.replace("pin", "x"),
    MEMBERSHIP_VIOLATION: () => lens.createGroup("h", ["pin", "s0"]),
    COMPACTION_NOT_SHORTER: () => lens.compact("s0", prose(0, 9000)),
    SPLIT_INVALID_OUTPUT: () => lens.split("s0", ["a", ""]),
    RESTORE_MISSING_CONTENT: () => lens.restore("s1"),
    PROVIDER_ERROR: () => lens.setTokenizer({ name: "bad", count: () => 1.5 }),
  };
  expect(Object.values(misuses).map(codeOf)).toEqual(Object.keys(misuses));
  expect(lens.snapshot().segments).toEqual(before);
  lens.on("stateDisposed", () => lens.assess());
  expect([() => lens.dispose(), () => lens.assess()].map(codeOf)).toEqual(["DISPOSAL_FAILED", "DISPOSED"]);
});

test("similarity does not follow length, and reads identifiers and text without spaces", () => {
  const coherence = (...texts) => {
    const lens = new ContextLens({ capacity: 1e6 });
    for (const text of texts) lens.add(text);
    return lens.assess().windowScores.coherence;
  };
  expect(coherence("Why does parseInvoiceTotal fail?", `${prose(1, 9000)} the invoice_total parser`)).toBe(1);
  expect(coherence("我想退货这个水壶坏了", "这个水壶可以退货")).toBe(1);
  expect(coherence("Why does parseInvoiceTotal fail?", "Boil the pasta for nine minutes.")).toBe(0);
});

test("a lone seed sets no standard, and a seeded conversation does", () => {
  const [lone, seeded] = [1, 8].map((seeds) => {
    const lens = new ContextLens({ capacity: 1e6 });
    lens.seed(Array.from({ length: seeds }, (_, at) => ({ id: `seed${at}`, content: about("rules", at % 4) })));
    lens.add(about("rules", 9));
    return lens.assess();
  });
  expect([lone.windowScores, lone.patterns.patterns]).toEqual([lone.rawScores, []]);
  expect([seeded.rawScores.density < 0.7, seeded.windowScores.density]).toEqual([true, 1]);
});

test("a pattern worsens at once, eases only past the margin, and says which way it is going", () => {
  const lens = new ContextLens({ capacity: 100 });
  lens.add("x", { id: "x" });
  const at = (tokenCount) => (lens.update("x", { tokenCount }), lens.assess().patterns.patterns[0]);
  const seen = [76, 86, 96, 93, 91, 81, 73, 71].map(at);
  expect(seen.map((each) => each?.severity)).toEqual([
    "watch",
    "warning",
    "critical",
    "critical",
    "warning",
    "watch",
    "watch",
    undefined,
  ]);
  expect([seen[2].trending, seen[6].trending]).toEqual(["worsening", "improving"]);
  expect([at(10), at(30)].map((each) => each?.severity)).toEqual([undefined, "watch"]);
});

test("losing what matters is a collapse that restoring mends, and losing a repeat is none", () => {
  const lens = lensWith(20);
  lens.add(about("work", 3), { id: "again" });
  lens.update("s0", { importance: 1 });
  lens.evict("again");
  expect(lens.assess().windowScores.continuity).toBe(1);
  lens.evict("s0");
  expect(lens.assess().patterns.patterns).toMatchObject([
    { name: "collapse", severity: "warning", remediation: [{ segmentIds: ["s0"] }, {}] },
  ]);
  lens.restore("s0");
  expect(severities(lens)).toEqual({});
});

test("a new task has two reports of grace, and goes stale after five", () => {
  const lens = lensWith(10);
  lens.setCapacity(Math.ceil(lens.getCapacity().totalActiveTokens / 0.7));
  expect(
    [about("work", 99), about("work", 99), `${about("work", 99)} today`, "Boil the pasta for nine minutes"].map(
      (task) => lens.setTask(task),
    ),
  ).toEqual(["new", "same", "refinement", "change"]);
  const reports = Array.from({ length: 6 }, () => lens.assess());
  expect(reports.map(({ patterns }) => patterns.highestSeverity).slice(0, 3)).toEqual(["watch", "watch", "warning"]);
  expect(reports.map(({ task }) => task.stale).slice(4)).toEqual([false, true]);
});

test.each([
  ["fullOfJunk", ["saturation", "erosion"], "erosion"],
  ["fullOfWrongThings", ["saturation", "gap"], "gap"],
  ["scatteredAndIrrelevant", ["gap", "fracture"], "gap"],
  ["lossDominates", ["collapse", "fracture"], "collapse"],
  ["pressureLoop", ["collapse", "saturation"], "collapse"],
  ["triplePressure", ["saturation", "gap", "erosion"], "gap"],
])("%s is named, and picks the plan's strategy", (compound, names, strategy) => {
  const suppressedPatterns = ["collapse", "saturation", "gap", "erosion", "fracture"].filter(
    (name) => !names.includes(name),
  );
  const lens = new ContextLens({ capacity: 1, suppressedPatterns });
  for (let at = 0; at < 12; at++) lens.add(about(`subject ${at % 4}`, 0), { id: `s${at}` });
  lens.setTask("Boil the pasta for nine minutes");
  lens.recordLoss(0.5);
  expect(lens.assess().patterns.patterns).toMatchObject(names.map((name) => ({ name, compoundContext: { compound } })));
  expect(lens.planEviction().strategy).toBe(strategy);
});

const custom = (detect) => ({
  name: "own",
  description: "",
  detect,
  severity: () => "critical",
  explanation: () => "Ours",
  remediation: () => [],
  strategyHint: "erosion",
});

test("a custom pattern resolves after two absences, and keeps its state when it throws", () => {
  const signals = [1, null, 1, "throw", null, null];
  const lens = lensWith(2, { customPatterns: [custom(() => JSON.parse(String(signals[0])))] });
  const seen = [];
  for (; signals.length > 0; signals.shift()) seen.push([lens.planEviction().strategy, severities(lens).own].join());
  expect(seen).toEqual([...Array(5).fill("erosion,critical"), "default,"]);
  expect(lens.getDiagnostics().warnings[0].message).toContain("own threw");
});

test("embeddings take over from terms when they arrive, and a failure leaves terms in place", async () => {
  const lens = new ContextLens({ capacity: 1e6 });
  for (const text of ["alpha bravo charlie", "delta echo foxtrot"]) lens.add(text);
  const state = () => [lens.assess().embeddingMode, lens.assess().windowScores.coherence];
  lens.setEmbeddingProvider({
    name: "same",
    embed: async () => [1, 2],
    embedBatch: async (texts) => texts.map(() => [1, 2]),
  });
  expect(state()).toEqual(["terms", 0]);
  await lens.ready();
  expect(state()).toEqual(["embeddings", 1]);
  lens.setEmbeddingProvider({ name: "down", embed: () => Promise.reject(new Error("503")) });
  await lens.ready();
  expect([state(), lens.getDiagnostics().warnings.at(-1).message]).toEqual([
    ["terms", 0],
    expect.stringContaining("503"),
  ]);
});

test("a snapshot recounts under another tokenizer, and one without content is refused", () => {
  const lens = lensWith(3);
  expect(
    ContextLens.fromSnapshot(lens.snapshot(), { tokenizer: { name: "one", count: () => 1 } }).getCapacity()
      .totalActiveTokens,
  ).toBe(3);
  for (const snapshot of [lens.snapshot({ includeContent: false }), { format: "other" }])
    expect(codeOf(() => ContextLens.fromSnapshot(snapshot))).toBe("INVALID_CONFIG");
});

test("every documented event fires, and every report fits its schema", () => {
  const documented = /## Events\n(.*?)\n## /s
    .exec(readFileSync("docs/lens.md", "utf8"))[1]
    .match(/(?<=^\|[^|]*`)[a-z]+[A-Z]\w+(?=`)/gm);
  const fired = new Set();
  const on = Object.fromEntries(documented.map((name) => [name, () => fired.add(name)]));
  const lens = new ContextLens({ capacity: 1000, on, customPatterns: [custom(() => 1)] });
  const reports = [
    ["qualityReport", lens.assess()],
    ["evictionPlan", lens.planEviction()],
    ["diagnosticSnapshot", lens.getDiagnostics()],
  ];
  lens.seed([{ id: "a", content: about("work", 1), protection: "pinned" }]);
  for (const id of ["b", "c", "d"]) lens.add(about("work", id), { id });
  lens.seed([{ content: "late" }]);
  lens.update("b", { importance: 1 });
  lens.replace("b", about("work", 1));
  lens.compact("c", "short");
  lens.split("c", ["sh", "ort"]);
  lens.createGroup("g", ["b", "d"]);
  lens.setTask({ description: "work", keywords: ["C++"], relatedTags: ["t"] });
  lens.setCapacity(20);
  reports.push(["qualityReport", lens.assess()], ["evictionPlan", lens.planEviction({ strategy: "gap" })]);
  for (const change of ["evict", "restore", "dissolveGroup"]) lens[change]("g");
  lens.clearTask();
  lens.setCapacity(1e6);
  lens.setTokenizer({ name: "length", count: (text) => text.length });
  lens.setEmbeddingProvider({ name: "flat", embed: () => [1] });
  lens.clearCaches();
  const clock = vi.spyOn(performance, "now").mockReturnValueOnce(0).mockReturnValue(1e6);
  reports.push(["qualityReport", lens.assess()], ["diagnosticSnapshot", lens.getDiagnostics()]);
  clock.mockRestore();
  ContextLens.fromSnapshot(lens.snapshot(), { on });
  lens.dispose();
  expect([documented.length, documented.filter((name) => !fired.has(name))]).toEqual([26, []]);

  const ajv = new Ajv2020();
  for (const [kind, report] of reports) {
    expect(
      [ajv.validate(schemas[kind], report), validate(kind, report).issues, JSON.parse(JSON.stringify(report))],
      ajv.errorsText(),
    ).toEqual([true, [], report]);
    expect([
      ajv.validate(schemas[kind], { ...report, timestamp: "now" }),
      validate(kind, { ...report, timestamp: "now" }).valid,
    ]).toEqual([false, false]);
  }
});

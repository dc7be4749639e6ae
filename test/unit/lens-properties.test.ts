import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ContextLens, ContextLensError } from "../../sdk/src/core/lens/index.ts";
import { validate } from "../../sdk/src/core/lens/schemas.ts";
import { about } from "../support/lens.ts";

const TIERS = ["default", "priority(1)", "priority(7)", "seed", "pinned"];
const index = fc.nat(11);
const segment = fc.record({
  subject: fc.nat(2),
  variant: fc.nat(3),
  protection: fc.constantFrom("default", "default", ...TIERS),
  importance: fc.constantFrom(0, 0.5, 1),
  isCall: fc.boolean(),
});
const windows = fc.record({
  segments: fc.array(segment, { maxLength: 12 }),
  edits: fc.array(
    fc.tuple(
      fc.constantFrom("evict", "restore", "compact", "split", "group", "task", "assess", "replace"),
      index,
      index,
    ),
    { maxLength: 8 },
  ),
  capacity: fc.integer({ min: 1, max: 2000 }),
});
const seeded = { seed: 7, numRuns: 200 };

function build({ segments, edits, capacity }) {
  const lens = new ContextLens({ capacity });
  segments.forEach(({ subject, variant, isCall, ...options }, at) => {
    const toolCallIds = isCall ? [`c${at}`] : [];
    lens.add(about(subject, variant), { ...options, id: `s${at}`, role: "assistant", toolCallIds });
    if (isCall) lens.add(about(variant, at), { id: `r${at}`, role: "tool", toolCallIds });
  });
  for (const [edit, a, b] of edits) {
    try {
      if (edit === "group") lens.createGroup(`g${a}`, [`s${a}`, `s${b}`]);
      else if (edit === "task") lens.setTask(about(a % 3, 9));
      else lens[edit](`s${a}`, { compact: "short", split: ["one two", "three"], replace: "✓" }[edit]);
    } catch (error) {
      if (!(error instanceof ContextLensError)) throw error;
    }
  }
  return lens;
}

test("after any edits, every score is in range", async () => {
  await fc.assert(
    fc.property(windows, (window) => {
      const lens = build(window);
      expect([
        validate("qualityReport", lens.assess()).issues,
        validate("diagnosticSnapshot", lens.getDiagnostics()).issues,
      ]).toEqual([[], []]);
    }),
    seeded,
  );
});

test("a restored snapshot gives the same report and plan", async () => {
  const timeless = (value) =>
    JSON.stringify(value, (key, each) => (/timestamp|activatedAt|currentSince|duration/.test(key) ? 0 : each));
  await fc.assert(
    fc.property(windows, (window) => {
      const lens = build(window);
      const copy = ContextLens.fromSnapshot(JSON.parse(JSON.stringify(lens.snapshot())));
      expect(timeless([copy.assess(), copy.planEviction()])).toBe(timeless([lens.assess(), lens.planEviction()]));
    }),
    seeded,
  );
});

test("a plan crosses no tier, orphans no call, and frees what it says", async () => {
  const strategies = fc.constantFrom("auto", "default", "saturation", "erosion", "gap", "collapse");
  await fc.assert(
    fc.property(windows, strategies, fc.nat(1500), (window, strategy, targetTokens) => {
      const lens = build(window);
      const plan = lens.planEviction({ strategy, targetTokens });
      const [before, used] = [lens.listSegments(), lens.getCapacity().totalActiveTokens];
      const everything = lens.planEviction({ strategy: "saturation", targetTokens: 1e9 }).candidates;
      for (const { memberIds, compaction, tokenCount } of plan.candidates) {
        if (!compaction) lens.evict(memberIds[0]);
        for (const id of compaction ? memberIds : [])
          lens.update(id, {
            tokenCount: Math.floor((lens.getSegment(id).tokenCount * compaction.targetTokens) / tokenCount),
          });
      }
      const left = lens.listSegments();
      const freed = used - lens.getCapacity().totalActiveTokens;
      expect([validate("evictionPlan", plan).issues, freed >= plan.totalReclaimable, plan.targetMet]).toEqual([
        [],
        true,
        plan.totalReclaimable >= targetTokens,
      ]);
      expect(plan.shortfallReason === null).toBe(plan.targetMet);
      if (plan.strategy !== "collapse")
        expect(plan.targetMet).toBe(targetTokens <= (everything.at(-1)?.cumulativeTokens ?? 0));

      const pinned = (segments) => segments.filter(({ protection }) => protection === "pinned");
      expect(pinned(left)).toEqual(pinned(before));
      const highest = Math.max(...plan.candidates.map(({ tier }) => TIERS.indexOf(tier)));
      expect(
        everything.filter(
          ({ tier, memberIds }) => TIERS.indexOf(tier) < highest && left.some(({ id }) => id === memberIds[0]),
        ),
      ).toEqual([]);
      const halves = (role) => [...new Set(left.flatMap((each) => (each.role === role ? each.toolCallIds : [])))];
      expect(halves("tool")).toEqual(halves("assistant"));
    }),
    seeded,
  );
});

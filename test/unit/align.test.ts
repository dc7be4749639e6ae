import * as fc from "fast-check";
import { expect, test } from "vitest";
import { align } from "../../worker/analysis/diff/align.ts";
import { ContextReader } from "../../worker/analysis/context/context.ts";
import { inlineDiff } from "../../worker/analysis/diff/inline-diff.ts";
import { apportion } from "../../worker/analysis/tokens/estimate.ts";
import { parseRequest } from "../../worker/formats/parse.ts";
import { assistant, calls, CHAT_URL, prose, result, system, user } from "../support/chat.ts";

const options = { seed: 20_261_225, numRuns: 500 };
const blocksOf = (messages) =>
  new ContextReader().read(parseRequest(Buffer.from(JSON.stringify({ messages })), CHAT_URL)).blocks;
const message = fc
  .tuple(fc.nat(4), fc.nat(5))
  .map(
    ([kind, n]) =>
      [
        system(prose(n)),
        user(prose(n)),
        assistant(prose(n)),
        calls([`c${n}`, "read", { n }]),
        result(`c${n}`, n % 2 ? "OK" : prose(n)),
      ][kind],
  );
const messages = fc.array(message, { maxLength: 15 });

test("every block of both contexts is accounted for exactly once", async () => {
  await fc.assert(
    fc.property(messages, messages, (first, second) => {
      const [before, after] = [blocksOf(first), blocksOf(second)];
      const { kept, moved, changed, removed, added } = align(before, after);
      const side = (which, alone) =>
        [...[...kept, ...moved, ...changed].map((pair) => pair[which]), ...alone].sort((a, b) => a - b);
      expect([side(0, removed), side(1, added)]).toEqual([[...before.keys()], [...after.keys()]]);
      for (const [a, b] of [...kept, ...moved]) expect(after[b].text).toBe(before[a].text);
    }),
    options,
  );
});

test("appending removes and changes nothing", async () => {
  await fc.assert(
    fc.property(messages, messages, (history, more) => {
      expect(align(blocksOf(history), blocksOf([...history, ...more]))).toMatchObject({
        removed: [],
        changed: [],
        moved: [],
      });
    }),
    options,
  );
});

test("an inline diff of short texts holds both of them", async () => {
  const text = fc
    .array(fc.constantFrom("a", "bc", " ", "語", "🙂", "😀"), { maxLength: 12 })
    .map((parts) => parts.join(""));
  await fc.assert(
    fc.property(text, text, (before, after) => {
      const diff = inlineDiff(before, after);
      expect(diff.isWellFormed()).toBe(true);
      expect(diff.replaceAll(/\{\+.*?\+\}|\[-|-\]/g, "")).toBe(before);
      expect(diff.replaceAll(/\[-.*?-\]|\{\+|\+\}/g, "")).toBe(after);
    }),
    options,
  );
});

test("apportioned shares add up to the total, each within one of its proportion", async () => {
  await fc.assert(
    fc.property(fc.nat(1e6), fc.array(fc.integer({ min: 1, max: 1e5 }), { minLength: 1 }), (total, weights) => {
      const sum = (values) => values.reduce((a, b) => a + b);
      const shares = apportion(total, weights);
      expect(sum(shares)).toBe(total);
      for (const [at, share] of shares.entries())
        expect(Math.abs(share - (total * weights[at]) / sum(weights))).toBeLessThanOrEqual(1);
    }),
    options,
  );
});

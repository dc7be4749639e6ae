import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findPieces, weigh } from "../../sdk/src/core/delta.ts";
import { flatten, rebuild, encodeDelta } from "../../worker/store/delta-chain.ts";
import { prose } from "../support/chat.ts";

const options = { seed: 20_261_225, numRuns: 500 };
const apply = (base, pieces) =>
  Buffer.concat(pieces.map((piece) => (Array.isArray(piece) ? base.subarray(piece[0], piece[0] + piece[1]) : piece)));

/** Texts made from the same few fragments, so that they have much in common. */
const relatedTexts = (count) =>
  fc
    .array(fc.tuple(fc.string({ unit: "binary", maxLength: 60, size: "max" }), fc.integer({ min: 1, max: 5 })), {
      minLength: 1,
      maxLength: 8,
    })
    .chain((fragments) =>
      fc.array(
        fc
          .array(fc.constantFrom(...fragments), { maxLength: 20 })
          .map((parts) => Buffer.from(parts.map(([text, times]) => text.repeat(times)).join(""))),
        count,
      ),
    );

test("a delta rebuilds the original for any pair of bodies", async () => {
  const binary = fc.array(
    fc.uint8Array({ min: 126, max: 129, maxLength: 400, size: "max" }).map((bytes) => Buffer.from(bytes)),
    { minLength: 2, maxLength: 2 },
  );
  await fc.assert(
    fc.property(fc.oneof(relatedTexts({ minLength: 2, maxLength: 2 }), binary), ([base, target]) => {
      expect(apply(base, findPieces(base, target)).equals(target)).toBe(true);
    }),
    options,
  );
});

test("the new pieces of a text are whole characters", async () => {
  await fc.assert(
    fc.property(relatedTexts({ minLength: 2, maxLength: 2 }), ([base, target]) => {
      const asText = findPieces(base, target).map((piece) =>
        Array.isArray(piece) ? piece : Buffer.from(piece.toString()),
      );
      expect(apply(base, asText).equals(target)).toBe(true);
    }),
    options,
  );
});

test("a chain of deltas rebuilds its newest body, flattened or not", async () => {
  await fc.assert(
    fc.asyncProperty(relatedTexts({ minLength: 2, maxLength: 8 }), async (bodies) => {
      const link = (layer, body) => ({ size: body.length, load: () => layer });
      const chain = bodies.map((body, at) =>
        link(bodies[at + 1] ? encodeDelta(findPieces(bodies[at + 1], body)) : { body }, body),
      );
      expect(bodies[0].equals(await rebuild(chain))).toBe(true);
      expect(bodies[0].equals(await rebuild([link(await flatten(chain.slice(0, -1)), bodies[0]), chain.at(-1)]))).toBe(
        true,
      );
    }),
    options,
  );
});

const turns = Array.from({ length: 40 }, (_, turn) => ({ role: "user", content: prose(turn, 1000) }));
const marked = (at) =>
  turns.map((turn, index) => (index === at ? { ...turn, cache_control: { type: "ephemeral" } } : turn));
const oneMessage = (count) => [
  {
    content: turns
      .slice(0, count)
      .map((turn) => turn.content)
      .join("\n"),
  },
];

test.each([
  ["an append", turns.slice(0, 39), turns],
  ["a sliding window", turns.slice(0, 39), turns.slice(1)],
  [
    "an edited system prompt",
    [`At 09:00 ${prose("rules", 9000)}`, ...turns.slice(0, 39)],
    [`At 10:15 ${prose("rules", 9000)}`, ...turns],
  ],
  ["a moving cache marker", marked(10).slice(0, 39), marked(30)],
  ["one growing message", oneMessage(39), oneMessage(40)],
])("%s costs little more than the 1 KB that is new", (_name, before, after) => {
  const [base, target] = [before, after].map((messages) =>
    Buffer.from(JSON.stringify({ model: "m", messages, stream: true })),
  );
  expect(weigh(findPieces(base, target))).toBeLessThan(1300);
});

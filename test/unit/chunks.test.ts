import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { cutChunks } from "../../sdk/src/core/chunks.ts";
import { findPieces } from "../../sdk/src/core/delta.ts";
import { ChunkIndex } from "../../worker/ingest/chunk-index.ts";
import { prose } from "../support/chat.ts";
import { randomOf } from "../support/random.ts";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const described = (bytes) => ({ sha256: sha256(bytes), size: bytes.length });
const build = (base, pieces) =>
  Buffer.concat(pieces.map((piece) => (Array.isArray(piece) ? base.subarray(piece[0], piece[0] + piece[1]) : piece)));

/** The rule as docs/http.md gives it, in other arithmetic than the SDK's. */
function documentedLengths(bytes) {
  const lengths = [0];
  let hash = 0n;
  for (const [at, byte] of bytes.entries()) {
    hash = ((hash + BigInt(byte)) * 0x9e3779b2n) % 2n ** 32n;
    lengths[lengths.length - 1]++;
    const next = bytes[at + 1];
    if (hash < 2n ** 22n && lengths.at(-1) >= 256 && next !== undefined && (next < 0x80 || next > 0xbf))
      lengths.push(0);
  }
  return lengths;
}

test("chunks are cut by the documented rule, and each is text", () => {
  const bytes = Buffer.from(prose("cut", 60_000).replaceAll("e", "é").replaceAll("a", "語"));
  const chunks = cutChunks(bytes);
  expect(chunks.length).toBeGreaterThan(20);
  expect(chunks.map((chunk) => chunk.length)).toEqual(documentedLengths(bytes));
  expect(chunks.join("")).toBe(String(bytes));
});

test.each([1, 2, 3, 4, 5, 6])(
  "whatever form earlier requests came in, held chunks build the request (seed %i)",
  (seed) => {
    const random = randomOf(seed);
    const stored = new Map();
    let index = new ChunkIndex(null);
    let parts = [prose(seed, 9000)];
    let previous;
    let copied = 0;
    for (let step = 0; step < 60; step++) {
      const part = random.pick([
        prose(random.below(1e9), 1 + random.below(6000)),
        "\0".repeat(2000),
        random.pick(parts),
      ]);
      parts = parts.toSpliced(random.below(parts.length + 1), random.below(2), part);
      const bytes = Buffer.from(parts.join(""));
      const chunks = cutChunks(bytes);
      const { held, base } = index.answer(chunks.map((chunk) => sha256(chunk).slice(0, 16)));
      const forms = [{ form: "whole", bytes }];
      if (previous) {
        forms.push({ form: "delta", base: sha256(previous), pieces: findPieces(previous, bytes) });
        expect(build(previous, index.findPieces(`s${step - 1}`, bytes)).equals(bytes)).toBe(true);
      }
      if (base) {
        let offset = 0;
        const pieces = chunks.map((chunk, at) => {
          if (!held.some(([first, count]) => at >= first && at < first + count)) return chunk;
          offset += chunk.length;
          return [offset - chunk.length, chunk.length];
        });
        const resolved = index.resolve({ form: "delta", base, pieces, ...described(bytes) }, () => {});
        expect(build(stored.get(resolved.base), resolved.pieces).equals(bytes)).toBe(true);
        forms.push(resolved);
        copied += offset;
      }
      index.add(`s${step}`, { ...random.pick(forms), ...described(bytes) });
      index = new ChunkIndex(index.changedText ?? null);
      stored.set(sha256(bytes), bytes);
      previous = bytes;
    }
    expect(copied).toBeGreaterThan(500_000);
  },
);

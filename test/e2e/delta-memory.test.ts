// This forces garbage collections, which are slow in the process that the unit tests share. Here it has a small heap.
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { rebuild } from "../../worker/store/delta-chain.ts";
import { prose } from "../support/chat.ts";

const apply = (base, pieces) =>
  Buffer.concat(pieces.map((piece) => (Array.isArray(piece) ? base.subarray(piece[0], piece[0] + piece[1]) : piece)));

test("a chain that splits each copy into a million is rebuilt exactly, holding few of its requests at once", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const [size, head] = [4_000_000, 4000];
  // Its head is cut into 1,000 pieces, and the rest is 999 copies of the head below.
  const ops = [
    ...Array.from({ length: 1000 }, (_, at) => [(at * 7919) % (size - 4), 4]),
    ...Array.from({ length: 999 }, () => [0, head]),
  ];
  const whole = Buffer.from(prose("whole", size)).subarray(0, size);
  const held = [];
  function load() {
    collect();
    collect();
    held.push(process.memoryUsage().arrayBuffers);
    return { ops, body: new Uint8Array() };
  }
  const deltas = Array.from({ length: 20 }, () => ({ size, load }));
  const built = await rebuild([...deltas, { size, load: () => ({ body: whole }) }]);
  expect(deltas.reduce((below) => apply(below, ops), whole).equals(built)).toBe(true);
  expect(Math.max(...held) - held[0]).toBeLessThan(6 * size);
});

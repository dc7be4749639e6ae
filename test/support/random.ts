/** Seeded choices, by mulberry32. */
export function randomOf(seed) {
  let state = seed;
  function next() {
    let bits = Math.imul((state = (state + 0x6d2b79f5) | 0) ^ (state >>> 15), state | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return ((bits ^ (bits >>> 14)) >>> 0) / 2 ** 32;
  }
  const below = (limit) => Math.floor(next() * limit);
  return { below, chance: (share) => next() < share, pick: (list) => list[below(list.length)] };
}

/** The seeds to run: `fixed`, or with SEEDS=100-140 that range. */
export function seeds(...fixed) {
  if (!process.env.SEEDS) return fixed;
  const [first, last = first] = process.env.SEEDS.split("-").map(Number);
  return Array.from({ length: last - first + 1 }, (_, at) => first + at);
}

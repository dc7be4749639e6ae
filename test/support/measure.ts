// What the benchmarks share.

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const shown = (value) => (typeof value === "number" ? Number(value.toPrecision(3)).toLocaleString("en") : value);

/** Prints rows of a name, a figure and, where there is one, the most that the figure should be. */
export function report(title, rows) {
  const lines = rows.map(
    ([name, figure, most]) =>
      `  ${name}: ${shown(figure)}${most === undefined ? "" : ` (at most ${most}: ${figure <= most ? "met" : "MISSED"})`}`,
  );
  console.log([title, ...lines].join("\n"));
}

/** The size of the database's file, indexes and free space in its pages included, and of all objects. */
export async function storedBytes({ db, bucket }) {
  const { meta } = await db.prepare("SELECT 1").run();
  let r2 = 0;
  for (let page = { truncated: true }; page.truncated;) {
    page = await bucket.list({ cursor: page.cursor });
    for (const { size } of page.objects) r2 += size;
  }
  return { d1: meta.size_after, r2 };
}

/** `full`, or with BENCH_SCALE=0.1 a tenth of it, for trying a long benchmark out. */
export const scaled = (full) => Math.ceil(full * Number(process.env.BENCH_SCALE ?? 1));

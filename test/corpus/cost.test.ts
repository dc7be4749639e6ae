// What the recorded runs cost to keep. These are counts, so they are the same on any machine.
import { expect, test, vi } from "vitest";
import { runs } from "../support/corpus.ts";
import { fakeClock } from "../support/fake-clock.ts";
import { report, storedBytes } from "../support/measure.ts";
import { FORMS } from "../support/forms.ts";
import { callsOf } from "../support/replay.ts";
import { Service } from "../support/service.ts";

/** Cloudflare's list prices in dollars, without the monthly allowances. Storage is for one month. */
const PRICES = {
  invocations: 0.3e-6,
  rowsRead: 0.001e-6,
  rowsWritten: 1e-6,
  r2ClassA: 4.5e-6,
  r2ClassB: 0.36e-6,
  d1: 0.75e-9,
  r2: 0.015e-9,
  messages: 1.2e-6,
};

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A trace that keeps changing is analysed at most this often. */
const ANALYSIS_EVERY_MS = 30_000;

/**
 * Each run through the SDK, with its tools, an agent's name and metadata. The SDK's clock is a fake one, and the queue's
 * messages are delivered when they would be due by it. Each is counted, though a busy project's traces share messages.
 */
async function replay(service, { modelMs, toolMs, pauseMs = 0, isCold = false }) {
  using clock = fakeClock();
  const totals = { steps: 0, raw: 0, posts: 0, messages: 0 };
  const form = FORMS.openai;
  let reply;
  let analysedAt = 0;

  async function analyse() {
    await service.db.prepare("UPDATE chores SET due_at = 0").run();
    await service.deliver({ project: "default", database: 0 });
    totals.messages++;
    analysedAt = clock.elapsed();
  }

  async function takeStep(trace, call) {
    for (const { name, args, result } of call.ran) await trace.tool(name, () => sleep(toolMs).then(() => result))(args);
    const body = JSON.stringify(form.request(call));
    reply = form.response({ reply: { role: "assistant", content: "" }, ...(call.reply && call) });
    await (await trace.fetch(form.url, { method: "POST", body })).text();
    totals.steps++;
    totals.raw += Buffer.byteLength(body);
  }

  for (const run of runs()) {
    const options = {
      id: run.id,
      agent: "agent",
      version: "1.0",
      metadata: { customer: `c_${totals.steps}` },
      fetch: () => sleep(modelMs).then(() => Response.json(reply)),
      transport: (url, init) => (totals.posts++, clock.fetch(url, init)),
    };
    const flush = async (trace) => expect((await clock.until(trace.flush())).failed).toBe(0);
    const lasting = service.trace(options);
    for (const call of run.requests ? run.calls.map((each) => ({ ...run, ...each, ran: [] })) : callsOf(run, form)) {
      const trace = isCold ? service.trace(options) : lasting;
      await clock.until(takeStep(trace, call));
      if (isCold || modelMs === 0) await flush(trace);
      vi.advanceTimersByTime(pauseMs);
      if (clock.elapsed() - analysedAt >= ANALYSIS_EVERY_MS) await analyse();
    }
    await flush(lasting);
    if (!pauseMs) await analyse();
  }
  return totals;
}

/** What is kept for questions about a project: each table, the rows that D1 bills for one write, and which rows count. */
const FACT_ROWS = [
  ["facts", 1, "true"],
  ["problem_facts", 2, "true"],
  ["labels", 2, "ROW.kind IN ('version', 'value', 'finding', 'problem', 'feedback')"],
];

/** Has triggers count the writes of facts and their labels. Each firing reads and writes one more row, which is no cost of ours. */
async function countFactWrites(db) {
  await db.exec("CREATE TABLE fact_writes AS SELECT 0 AS billed, 0 AS firings");
  for (const [table, billed, condition] of FACT_ROWS)
    for (const [change, row] of Object.entries({ INSERT: "new", UPDATE: "new", DELETE: "old" }))
      await db.exec(
        `CREATE TRIGGER ${table}_${change} AFTER ${change} ON ${table} WHEN ${String(condition).replace("ROW", row)} BEGIN UPDATE fact_writes SET billed = billed + ${billed}, firings = firings + 1; END`,
      );
}

async function measure(title, timing) {
  const service = await new Service().start();
  try {
    await countFactWrites(service.db);
    const empty = await storedBytes(service);
    const { steps, raw, posts, messages } = await replay(service, timing);
    const counts = await service.counts();
    const stored = await storedBytes(service);
    const { billed, firings } = await service.db.prepare("SELECT * FROM fact_writes").first();
    const rows = { rowsRead: counts.rowsRead - firings, rowsWritten: counts.rowsWritten - firings };
    const used = { ...counts, ...rows, messages, d1: stored.d1 - empty.d1, r2: stored.r2 };
    const waiting = await service.db
      .prepare("SELECT count(*) AS n FROM traces WHERE changed_from IS NOT NULL")
      .first("n");
    expect(waiting).toBe(0);
    const figures = {
      share: (100 * (used.d1 + used.r2)) / raw,
      posts: posts / steps,
      rows: used.rowsWritten / steps,
      factRows: billed / steps,
      dollars: (1e5 / steps) * Object.entries(PRICES).reduce((sum, [name, price]) => sum + used[name] * price, 0),
    };
    report(`${title}: ${steps} steps, ${raw} bytes of requests`, [
      ["Stored, % of the raw requests", figures.share],
      ["posts a step", figures.posts],
      ...Object.keys(PRICES).map((name) => [`${name} a step`, used[name] / steps]),
      ["Of rowsWritten, for facts and their labels", figures.factRows],
      ["Dollars for 100,000 steps, CPU aside", figures.dollars],
    ]);
    return figures;
  } finally {
    await service.stop();
  }
}

const REAL_TIMING = { modelMs: 1500, toolMs: 200 };

test.each([
  ["An instant model", { modelMs: 0, toolMs: 0 }, { posts: 1.3, rows: 8, factRows: 1, dollars: 1.08 }],
  ["A tool loop in a warm process", REAL_TIMING, { posts: 1.3, rows: 8, factRows: 1, dollars: 1.08 }],
  [
    "A new trace object for every call",
    { ...REAL_TIMING, isCold: true },
    { posts: 2, rows: 8, factRows: 1, dollars: 1.2 },
  ],
  [
    "Turns five minutes apart",
    { ...REAL_TIMING, isCold: true, pauseMs: 300_000 },
    { posts: 2, rows: 14, factRows: 2, dollars: 2 },
  ],
])("%s", async (title, timing, most) => {
  const figures = await measure(title, timing);
  expect(figures.share).toBeLessThanOrEqual(10);
  expect(figures.factRows).toBeGreaterThan(0);
  for (const [name, limit] of Object.entries(most)) expect(figures[name], name).toBeLessThanOrEqual(limit);
});

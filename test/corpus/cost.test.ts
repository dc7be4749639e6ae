// What the recorded runs cost to keep. These are counts, so they are the same on any machine.
import { expect, test } from "vitest";
import { runs } from "../support/corpus.ts";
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
};

/** Each run through the SDK, with its tools, an agent's name and metadata, and one post for each call. */
async function replay(service, afterStep) {
  let [steps, raw] = [0, 0];
  const form = FORMS.openai;
  for (const run of runs()) {
    let reply;
    const metadata = { customer: `c_${steps}` };
    const trace = service.trace({ id: run.id, agent: "agent", metadata, fetch: async () => Response.json(reply) });
    for (const call of run.requests ? run.calls.map((each) => ({ ...run, ...each, ran: [] })) : callsOf(run, form)) {
      for (const { name, args, result } of call.ran) trace.tool(name, () => result)(args);
      const body = JSON.stringify(form.request(call));
      reply = form.response({ reply: { role: "assistant", content: "" }, ...(call.reply && call) });
      await (await trace.fetch(form.url, { method: "POST", body })).text();
      expect((await trace.flush()).failed).toBe(0);
      [steps, raw] = [steps + 1, raw + Buffer.byteLength(body)];
      await afterStep(run.id);
    }
    await service.cron();
  }
  return { steps, raw };
}

async function measure(title, afterStep) {
  const service = await new Service().start();
  try {
    const empty = await storedBytes(service);
    const { steps, raw } = await replay(service, (id) => afterStep(service, id));
    const counts = await service.counts();
    const stored = await storedBytes(service);
    const used = { ...counts, d1: stored.d1 - empty.d1, r2: stored.r2 };
    const waiting = await service.db
      .prepare("SELECT count(*) AS n FROM traces WHERE changed_from IS NOT NULL")
      .first("n");
    expect(waiting).toBe(0);
    const figures = {
      share: (100 * (used.d1 + used.r2)) / raw,
      rows: used.rowsWritten / steps,
      dollars: (1e5 / steps) * Object.entries(PRICES).reduce((sum, [name, price]) => sum + used[name] * price, 0),
    };
    report(`${title}: ${steps} steps, ${raw} bytes of requests`, [
      ["Stored, % of the raw requests", figures.share],
      ...Object.keys(PRICES).map((name) => [`${name} a step`, used[name] / steps]),
      ["Dollars for 100,000 steps, CPU aside", figures.dollars],
    ]);
    return figures;
  } finally {
    await service.stop();
  }
}

test("a step takes at most 8 written rows, a tenth of its size, and $1.50 for 100,000", async () => {
  const { share, rows, dollars } = await measure("Analysed after each run", async () => {});
  expect(share).toBeLessThanOrEqual(10);
  expect(rows).toBeLessThanOrEqual(8);
  expect(dollars).toBeLessThanOrEqual(1.5);
});

test("analysing a run after every step takes at most 11 rows a step", async () => {
  const { rows } = await measure("Analysed after each step", (service, trace_id) =>
    service.call("explain_trace", { trace_id }),
  );
  expect(rows).toBeLessThanOrEqual(11);
});

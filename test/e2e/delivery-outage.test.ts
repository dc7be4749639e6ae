// What the SDK keeps, how long it waits and how often it tries when the service is away.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { prose } from "../support/chat.ts";
import { fakeClock } from "../support/fake-clock.ts";
import { listen, sendJson } from "../support/loopback.ts";
import { useService } from "../support/service.ts";

const service = useService();
const [SECOND, MINUTE, HOUR] = [1000, 60_000, 3_600_000];
const stored = (trace_id) => service.call("get_trace", { trace_id });
const answer = (status, headers) => new Response("No", { status, headers });
const silence = () => new Promise(() => {});

/** A trace with the default timeout. `intercept` gives the answer to a post, or nothing to let it through. */
function traceBehind(clock, intercept, options) {
  const postedAt = [];
  const errors = [];
  const trace = service.trace({
    timeout: undefined,
    onError: (error) => errors.push(error.message),
    async transport(url, init) {
      postedAt.push(clock.elapsed());
      return (await intercept(String(gunzipSync(init.body)))) ?? clock.fetch(url, init);
    },
    ...options,
  });
  return { trace, postedAt, errors };
}
const downUntil = (clock, ms) => () => (clock.elapsed() < ms ? answer(503) : undefined);

test.each([3, 7])("a flush outlasts an outage of %i seconds", async (seconds) => {
  using clock = fakeClock();
  const { trace, errors } = traceBehind(clock, downUntil(clock, (seconds + 0.5) * SECOND));
  trace.record({ request: "{}" });
  expect([await clock.until(trace.flush()), errors]).toEqual([{ sent: 1, failed: 0 }, []]);
});

test("what a flush cannot deliver counts as failed, is sent later unasked, and then counts as sent", async () => {
  using clock = fakeClock();
  const { trace, errors, postedAt } = traceBehind(clock, downUntil(clock, MINUTE));
  const kept = expect.stringMatching(/records are kept.*503/);
  for (const request of ["1", "2"]) trace.record({ request });
  expect(await clock.until(trace.flush())).toEqual({ sent: 0, failed: 2, errors: [kept] });
  expect(await clock.until(trace.flush())).toEqual({ sent: 0, failed: 2, errors: [kept] });
  await clock.advance(2 * MINUTE);
  const { step_count, gaps } = await stored(trace.id);
  expect([step_count, gaps ?? [], errors]).toEqual([2, [], [kept]]);
  expect(await trace.flush()).toEqual({ sent: 2, failed: 0 });
  expect(postedAt.length).toBeLessThan(50);
});

test("the host is let go after one timeout, tries grow rare, and after an hour a record becomes a gap", async () => {
  using clock = fakeClock();
  const hostWork = [];
  const waitUntil = (work) => hostWork.push(work);
  const { trace, errors, postedAt } = traceBehind(clock, downUntil(clock, HOUR + 5 * MINUTE), { waitUntil });
  trace.record({ request: "{}" });
  await clock.until(Promise.all(hostWork));
  expect(clock.elapsed()).toBeLessThan(11 * SECOND);
  await clock.advance(HOUR + 7 * MINUTE);
  expect(postedAt.filter((at) => at > 5 * MINUTE && at < 10 * MINUTE).length).toBeLessThanOrEqual(10);
  expect(errors).toEqual([expect.stringContaining("kept"), expect.stringContaining("was lost")]);
  expect((await stored(trace.id)).gaps).toMatchObject([{ lost_records: 1 }]);
});

test("neither a record nor a flush is posted before a Retry-After has passed", async () => {
  using clock = fakeClock();
  const busy = () => (postedAt.length === 1 ? answer(429, { "retry-after": "40" }) : undefined);
  const { trace, postedAt } = traceBehind(clock, busy);
  for (let turn = 0; turn < 4; turn++) {
    trace.record({ request: `${turn}` });
    expect((await clock.until(trace.flush())).failed).toBe(turn + 1);
    await clock.advance(5 * SECOND);
  }
  await clock.advance(MINUTE);
  expect(postedAt[1] - postedAt[0]).toBeGreaterThanOrEqual(40 * SECOND);
  expect((await stored(trace.id)).step_count).toBe(4);
});

test("a record that always fails does not hold back later ones", async () => {
  using clock = fakeClock();
  const { trace } = traceBehind(clock, (post) => (post.includes("poison") ? answer(500) : undefined));
  trace.record({ request: "poison" });
  await clock.advance(20 * SECOND);
  trace.record({ request: "sound" });
  expect(await clock.until(trace.flush())).toMatchObject({ sent: 1, failed: 1 });
});

test.each([true, false])("a gap is sent when its trace object is no longer used, flushed: %s", async (isFlushed) => {
  using clock = fakeClock();
  const down = downUntil(clock, MINUTE);
  const { trace } = traceBehind(clock, (post) => (post.includes("refused") ? answer(413) : down()));
  trace.record({ request: "refused" });
  if (isFlushed) await clock.until(trace.flush());
  await clock.advance(2 * MINUTE);
  expect((await stored(trace.id)).gaps).toMatchObject([{ lost_records: 1 }]);
});

test("a gap whose answer is lost is not counted twice when more records are lost", async () => {
  using clock = fakeClock();
  let hasLostAnswer = false;
  const trace = service.trace({
    onError() {},
    async transport(url, init) {
      const post = String(gunzipSync(init.body));
      if (post.includes("refused")) return answer(413);
      const response = await clock.fetch(url, init);
      if (hasLostAnswer) return response;
      hasLostAnswer = true;
      trace.record({ request: "{}", url: "not a url" });
      throw new Error("connection reset");
    },
  });
  trace.record({ request: "refused" });
  for (let flushes = 0; flushes < 3; flushes++) await clock.until(trace.flush());
  expect((await stored(trace.id)).gaps.reduce((sum, gap) => sum + gap.lost_records, 0)).toBe(2);
});

test("a wrong key is not tried again in the background", async () => {
  using clock = fakeClock();
  const { trace, postedAt } = traceBehind(clock, () => undefined, { key: "wrong" });
  trace.record({ request: "{}" });
  await clock.advance(2 * MINUTE);
  // The record, and then the gap that it left.
  expect(postedAt).toHaveLength(2);
});

test.each([
  ["is slow", () => new Promise((resolve) => setTimeout(resolve, SECOND)), { sent: 1, failed: 0 }, 3],
  ["is silent", silence, { sent: 0, failed: 1 }, 11],
])("a flush waits only for what came before it, when the service %s", async (_name, intercept, counts, seconds) => {
  using clock = fakeClock();
  const { trace } = traceBehind(clock, intercept);
  trace.record({ request: "mine" });
  const flushed = trace.flush().then((result) => ({ ...result, at: clock.elapsed() }));
  await clock.advance(500);
  for (let turn = 0; turn < 30; turn++) {
    trace.child("helper").record({ request: `${turn}` });
    await clock.advance(500);
  }
  const result = await clock.until(flushed);
  expect(result).toMatchObject(counts);
  expect(result.at).toBeLessThan(seconds * SECOND);
});

test("a script that ends with a backlog spends one timeout on a silent service, and says what it leaves", async () => {
  using silent = await listen(() => {});
  const script = `
    import { startTrace } from "./sdk/dist/index.js";
    const trace = startTrace({ url: "${silent.url}", timeout: 1000 });
    for (const letter of "abcd") trace.record({ request: letter.repeat(2e6) });`;
  const { stderr } = await promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script]);
  expect(silent.received.length).toBeLessThanOrEqual(1);
  expect(stderr).toMatch(/records are kept.*timed out/);
});

test("kept records do not hold a process open", async () => {
  using down = await listen((_call, response) => sendJson(response, {}, 503));
  const script = `
    import { startTrace } from "./sdk/dist/index.js";
    startTrace({ url: "${down.url}", timeout: 500 }).record({ request: "{}" });`;
  const run = promisify(execFile)(process.execPath, ["--input-type=module", "--eval", script], { timeout: 30_000 });
  expect((await run).stderr).toContain("records are kept");
});

test("the traces of a process share a bound, and the share of one that has stopped running expires", async () => {
  using clock = fakeClock();
  const record = (intercept) => {
    const { trace, errors } = traceBehind(clock, intercept);
    trace.record({ request: "x".repeat(4e6) });
    return { trace, errors };
  };
  const refused = Array.from({ length: 30 }, () => record(silence)).flatMap(({ errors }) => errors);
  // 64 MB are 16 of them. The one that passes the bound is still taken, unless other tests have left something waiting.
  expect(refused.length).toBeOneOf([13, 14]);
  expect(refused[0]).toContain("queue was full");

  // This is what becomes of a cancelled request on Workers: none of its code runs again.
  vi.clearAllTimers();
  expect(record(silence).errors).toHaveLength(1);
  vi.clearAllTimers();
  vi.setSystemTime(Date.now() + 21 * SECOND);
  const { trace } = traceBehind(clock, () => undefined);
  trace.record({ request: "{}" });
  expect(await clock.until(trace.flush())).toEqual({ sent: 1, failed: 0 });
});

test("a record that cannot be serialised is counted, and costs no other", async () => {
  const digest = crypto.subtle.digest.bind(crypto.subtle);
  const spy = vi
    .spyOn(crypto.subtle, "digest")
    .mockImplementation((name, bytes) =>
      bytes.length > 1e7 ? Promise.reject(new RangeError("out of memory")) : digest(name, bytes),
    );
  onTestFinished(() => spy.mockRestore());
  const trace = service.trace({ onError() {} });
  trace.record({ request: prose(1) });
  trace.tool("dump", () => "x".repeat(11e6))();
  trace.record({ request: prose(2) });
  expect(await trace.flush()).toEqual({ sent: 2, failed: 1, errors: [expect.stringContaining("out of memory")] });
});

test("past 10,000 waiting trace objects, a further one reports its records as lost", async () => {
  using _clock = fakeClock();
  // What earlier tests have left waiting expires.
  const start = Date.now() + 2 * HOUR;
  vi.setSystemTime(start);
  const errors = [];
  const options = { transport: async () => answer(429, { "retry-after": "60" }), timeout: undefined };
  const recordAndFlush = () => {
    const trace = service.trace({ ...options, onError: (error) => errors.push(error.message) });
    trace.record({ request: "{}" });
    return trace.flush();
  };
  for (let made = 0; made < 10_000; made += 100) await Promise.all(Array.from({ length: 100 }, recordAndFlush));
  expect([...new Set(errors)]).toEqual([expect.stringContaining("records are kept")]);
  expect(await recordAndFlush()).toEqual({ sent: 0, failed: 1, errors: [expect.stringContaining("was lost")] });

  // The shares are made to expire, so that they do not count against another test.
  vi.clearAllTimers();
  vi.setSystemTime(start + HOUR);
  expect((await recordAndFlush()).errors).toEqual([expect.stringContaining("records are kept")]);
});

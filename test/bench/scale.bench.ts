import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, system, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { median, report, storedBytes, timed } from "../support/measure.ts";
import { newId, useService } from "../support/service.ts";
import { toolLoop } from "../support/workloads.ts";

const service = useService();

test("a 4 KB addition to a large context, against a small one", async () => {
  const ROUNDS = 130;
  const rows = [];
  for (const form of ["delta", "whole"]) {
    const sides = [20_000, 1_000_000].map((size) => ({
      run: new Run(newId()),
      start: [system(prose("rules", size - 4000))],
      encode: form === "delta" ? deltaEncoder() : (step) => step,
      times: [],
    }));
    for (let round = 0; round <= ROUNDS; round++) {
      for (const { run, start, encode, times } of sides) {
        // Each addition takes the place of the last, so that the sizes hold.
        const step = run.step([...start, user(prose(round, 4000))], assistant("Done")).steps.pop();
        const body = JSON.stringify({ steps: [encode({ ...step, step_id: `s${round}` })] });
        const time = await timed(async () =>
          expect((await service.json("/v1/steps", { method: "POST", body })).accepted).toBe(1),
        );
        if (round > 0) times.push(time);
      }
    }
    const [small, large] = sides.map(({ times }) => times.reduce((a, b) => a + b) / times.length);
    rows.push(
      [`${form}, 20 KB (ms)`, small],
      [`${form}, 1 MB (ms)`, large],
      [`${form}, times`, large / small, form === "delta" ? 3 : undefined],
    );
  }
  report(`Ingest, mean of ${ROUNDS} posts`, rows);
});

/** A tool loop, posted a step at a time. With `kept`, only that many messages follow the task. */
async function post(length, kept = Infinity) {
  const [run, encode, history] = [new Run(newId()), deltaEncoder(), []];
  const head = [system(prose("rules", 4000)), user(prose("task", 300))];
  for (let turn = 0; turn < length; turn++) {
    const [call, output] = [calls([`c${turn}`, "read", { turn }]), prose(turn, 500)];
    const step = run.step([...head, ...history.slice(-kept)], call).steps.pop();
    await service.store({ steps: [encode({ ...step, step_id: `s${turn}` })], tool_calls: run.tool_calls.slice(-1) });
    run.tool("read", { turn }, output);
    history.push(call, result(`c${turn}`, output));
  }
  return run.id;
}

async function analyse(trace_id) {
  let calls = 1;
  while ((await service.call("explain_trace", { trace_id })).analysis === "pending") calls++;
  return calls;
}

async function measure(length, kept, rounds) {
  const before = await storedBytes(service);
  const trace_id = await post(length, kept);
  const [analyses, reads] = [[], []];
  let calls;
  for (let round = 0; round < rounds; round++) {
    await service.db.prepare("UPDATE traces SET analysis_version = NULL WHERE trace_id = ?").bind(trace_id).run();
    analyses.push(await timed(async () => (calls = await analyse(trace_id))));
  }
  for (let round = 0; round < 21; round++)
    reads.push(await timed(() => service.call("get_step_context", { trace_id, step_index: length - 1 })));
  const downloads = [];
  for (let round = 0; round < 21; round++) downloads.push(await timed(() => service.bytes(trace_id, length - 1)));
  const after = await storedBytes(service);
  return {
    "bytes stored": after.d1 + after.r2 - before.d1 - before.r2,
    "analysis (ms)": median(analyses),
    "last step over MCP (ms)": median(reads),
    "last step's bytes (ms)": median(downloads),
    "calls to analyse": calls,
  };
}

test.each([
  ["a window of 20 turns", 40, 3, [12, 12, 3, 3]],
  ["a context that grows to 1.5 MB", Infinity, 1, [12]],
])("2,000 steps against 200, with %s", async (title, kept, rounds, targets) => {
  await measure(50, kept, 1);
  const [short, long] = [await measure(200, kept, rounds), await measure(2000, kept, rounds)];
  report(
    `2,000 steps against 200, with ${title}`,
    Object.keys(short).map((name, at) => [
      `${name}, ${Math.round(short[name])} to ${Math.round(long[name])}, times`,
      long[name] / short[name],
      targets[at],
    ]),
  );
  expect(long["bytes stored"]).toBeGreaterThan(short["bytes stored"]);
});

test.each([
  ["a context that grows", Infinity],
  ["a window of 20 turns", 40],
])("one more step at step 400, with %s", async (title, kept) => {
  const ROUNDS = 15;
  const trace_id = newId();
  const posts = toolLoop(trace_id, { length: 400 + 3 * ROUNDS, rules: 4000, output: 500, kept });
  for (let turn = 0; turn < 400; turn++) await service.store(posts.next().value);
  await analyse(trace_id);
  // The usual step comes with no tool call, since one with a time has the last minute of steps analysed again.
  const additions = {
    usually: () => ({}),
    "after a tag": (call) => ({ tags: [{ trace_id, label: "memory", texts: [call.result_as_returned] }] }),
    "after an untimed tool call": (call) => ({ tool_calls: [{ ...call, started_at: undefined }] }),
  };
  const times = Object.fromEntries(Object.keys(additions).map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, add] of Object.entries(additions)) {
      const { steps, tool_calls } = posts.next().value;
      await service.store({ steps, ...add(tool_calls[0]) });
      times[name].push(await timed(() => analyse(trace_id)));
    }
  }
  await service.checkParsed(trace_id);
  expect((await service.call("get_trace", { trace_id })).step_count).toBe(400 + 3 * ROUNDS);
  const { usually, ...late } = times;
  report(`One more step at step 400, with ${title}, median of ${ROUNDS}`, [
    ["usually (ms)", median(usually)],
    ...Object.entries(late).map(([name, each]) => [`${name}, times`, median(each) / median(usually), 2]),
  ]);
});

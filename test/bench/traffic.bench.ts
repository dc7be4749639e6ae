// The bytes that tracing moves in both directions, with a model that takes seconds. STEPS=3 makes a quick trial.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { newId, useService } from "../support/service.ts";
import { startCollector } from "./rivals/collector.ts";
import { DELIVERED } from "./rivals/delivered.ts";
import { CONTENDERS, installRivals } from "./rivals/install.ts";
import { kb } from "./rivals/table.ts";

const MODEL_MS = 1500;
const STEPS = Number(process.env.STEPS ?? 50);
const INVOCATION = join(import.meta.dirname, "rivals", "invocation.ts");

const service = useService();

/** What ctxtrail uploads depends on what its service answers, so it has the real one, and its calls are read back from there. */
async function storedCalls(id) {
  const { step_count } = await service.json(`/v1/traces/${id}`);
  const calls = [];
  for (let step = 0; step < step_count; step++) {
    const { messages } = JSON.parse(await service.bytes(id, step));
    const { choices } = JSON.parse(await service.bytes(id, step, "response"));
    calls.push({ messages, reply: choices[0].message.content });
  }
  return calls;
}

async function measure(name, workload, callsPerProcess) {
  // Its text is read from the installed packages.
  const { verify } = await import("./rivals/contest.ts");
  const isOurs = name === "ctxtrail";
  const collector = await startCollector(isOurs ? service : undefined);
  const id = newId();
  try {
    for (let from = 0; from < STEPS; from += callsPerProcess) {
      const job = JSON.stringify({ workload, id, from, to: from + callsPerProcess, modelMs: MODEL_MS });
      await promisify(execFile)(process.execPath, [INVOCATION, name, job], { env: collector.env });
    }
    expect(collector.unknown).toEqual([]);
    verify(name, workload, isOurs ? await storedCalls(id) : DELIVERED[name](collector.take()), STEPS);
    return collector.traffic();
  } finally {
    collector.close();
  }
}

test.each([
  ["a new process for every call", "loop", 1, 0.2],
  ["a new process for every call, sliding window and changing system prompt", "window", 1, 0.2],
  ["one process", "loop", STEPS, 0.1],
  ["one process, sliding window and changing system prompt", "window", STEPS, 0.25],
])("%s", async (title, workload, callsPerProcess, target) => {
  const versions = installRivals();
  const traffic = await Promise.all(CONTENDERS.map((name) => measure(name, workload, callsPerProcess)));
  const [ours, ...theirs] = traffic.map(({ up, down }) => up + down);
  const share = ours / Math.min(...theirs);
  const lines = traffic.map(
    ({ up, down }, at) => `  ${CONTENDERS[at]}: ${kb(up + down)} (${kb(up)} up, ${kb(down)} down)`,
  );
  const verdict = `  Share of the best rival: ${share.toFixed(3)} (at most ${target}: ${share <= target ? "met" : "MISSED"})`;
  console.log([`${STEPS} calls of ${MODEL_MS} ms, ${title}`, ...lines, verdict, `  ${versions}`].join("\n"));
  expect(ours).toBeGreaterThan(0);
});

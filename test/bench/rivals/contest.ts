// Runs the contenders, each in a process of its own, and checks what each delivered.
import { deepStrictEqual, ok } from "node:assert";
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { callsOf, WORKLOADS } from "./workload.ts";

export async function startAgent(name, env) {
  const child = fork(join(import.meta.dirname, "agent.ts"), [name], { env, execArgv: [] });
  const exited = once(child, "exit");
  async function answer() {
    const [message] = await Promise.race([once(child, "message"), exited]);
    ok(child.connected, `${name} has stopped.`);
    return message;
  }
  await answer();
  return {
    name,
    turn: (message = {}) => (child.send(message), answer()),
    stop: () => (child.connected && child.disconnect(), exited),
  };
}

/**
 * One run of a workload by every agent. They take turns call by call, so that all meet the same machine, and each
 * call starts after a pause, as a real one does. Otherwise the baseline alone would run on warm caches.
 */
export async function race(agents, collector, workload) {
  const runs = agents.map((agent) => ({ agent, posts: [] }));
  for (const { agent } of runs) await agent.turn(workload);
  for (let step = 0; step < WORKLOADS[workload].steps; step++) {
    for (const { agent, posts } of shuffled(runs)) {
      await agent.turn();
      posts.push(...collector.take());
    }
  }
  for (const run of runs) run.timings = await run.agent.turn();
  deepStrictEqual([collector.take().length, collector.unknown], [0, []], "A post came late, or to an unknown path.");
  return runs.map(({ agent: { name }, posts, timings }) => ({
    name,
    workload,
    posts,
    ...timings,
  }));
}

const shuffled = (list) =>
  list
    .map((item) => [Math.random(), item])
    .toSorted(([a], [b]) => a - b)
    .map(([, item]) => item);

/** Throws unless `delivered` holds each of the first `steps` calls once, with all of its messages and its reply. */
export function verify(name, workload, delivered, steps) {
  const calls = callsOf(WORKLOADS[workload]).slice(0, steps);
  const who = `${name}, in "${workload}",`;
  ok(delivered.length === calls.length, `${who} delivered ${delivered.length} of ${calls.length} calls.`);
  calls.forEach(({ params, reply }, step) => {
    deepStrictEqual(delivered[step].messages, params.messages, `${who} has other messages in step ${step}.`);
    const parts = [reply.content, reply.tool_calls[0].function.arguments];
    ok(parts.includes(delivered[step].reply), `${who} has another reply in step ${step}.`);
  });
}

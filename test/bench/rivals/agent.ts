// One contender's process. Its parent names a workload, and then gives it a turn for each call.
import { once } from "node:events";
import { ask, startClient } from "./client.ts";
import { modelFetch } from "./model.ts";
import { callsOf, WORKLOADS } from "./workload.ts";

const milliseconds = ({ user, system }) => (user + system) / 1000;

/** Says `message` to the parent, and waits for the next turn. */
async function yieldTurn(message = {}) {
  process.send(message);
  return (await once(process, "message"))[0];
}

async function run(workload) {
  const calls = callsOf(workload);
  const traced = startClient(modelFetch(calls), crypto.randomUUID());
  const waits = [];
  const [cpu, thread] = [process.cpuUsage(), process.threadCpuUsage()];
  for (const { params, reply } of calls) {
    await yieldTurn();
    const before = performance.now();
    const text = await ask(traced.client, params);
    waits.push(performance.now() - before);
    if (text !== reply.content) throw new Error("The caller got another reply than the model gave.");
    await traced.flush();
  }
  // Whatever goes on after the last flush is counted too.
  await yieldTurn();
  return {
    waits,
    cpu: milliseconds(process.cpuUsage(cpu)) / calls.length,
    thread: milliseconds(process.threadCpuUsage(thread)) / calls.length,
  };
}

process.on("disconnect", () => process.exit());
for (let timings; ;) timings = await run(WORKLOADS[await yieldTurn(timings)]);

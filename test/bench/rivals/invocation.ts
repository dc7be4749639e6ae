// A process that makes some calls of a workload, to a model that takes its time, and ends.
import { setTimeout } from "node:timers/promises";
import { ask, startClient } from "./client.ts";
import { modelFetch } from "./model.ts";
import { callsOf, WORKLOADS } from "./workload.ts";

const { workload, id, from, to, modelMs } = JSON.parse(process.argv[3]);
const calls = callsOf(WORKLOADS[workload]).slice(from, to);
const answer = modelFetch(calls);
const { client, flush } = startClient(() => setTimeout(modelMs).then(answer), id);
for (const { params } of calls) {
  await ask(client, params);
  await flush();
}
process.exit();

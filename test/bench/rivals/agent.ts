// One contender's process. Its parent names a workload, and then gives it a turn for each call.
import dns from "node:dns";
import { once } from "node:events";
import OpenAI from "openai";
import { modelFetch } from "./model.ts";
import { callsOf, WORKLOADS } from "./workload.ts";

// The collector is named by its address. Should a rival gain an endpoint of its own, it fails here and calls nobody.
const lookup = dns.lookup;
dns.lookup = (host, ...rest) => {
  if (host === "127.0.0.1") return lookup(host, ...rest);
  console.error(`${process.argv[2]} tried to reach ${host}.`);
  process.exit(1);
};
const { begin } = await import(`./contenders/${process.argv[2]}.ts`);

async function ask(client, params) {
  const answer = await client.chat.completions.create(params);
  if (!params.stream) return answer.choices[0].message.content;
  let text = "";
  for await (const chunk of answer) text += chunk.choices[0]?.delta.content ?? "";
  return text;
}

const milliseconds = ({ user, system }) => (user + system) / 1000;

/** Says `message` to the parent, and waits for the next turn. */
async function yieldTurn(message = {}) {
  process.send(message);
  return (await once(process, "message"))[0];
}

async function run(workload) {
  const calls = callsOf(workload);
  const fetch = modelFetch(calls);
  const id = crypto.randomUUID();
  const start = () => begin(new OpenAI({ apiKey: "none", baseURL: process.env.MODEL_URL, fetch }), id);
  let traced = start();
  const waits = [];
  const [cpu, thread] = [process.cpuUsage(), process.threadCpuUsage()];
  for (const { params, reply } of calls) {
    await yieldTurn();
    if (workload.fresh) traced = start();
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

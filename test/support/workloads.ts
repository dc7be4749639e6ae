// What the Worker's benchmarks give it to do.
import { expect, onTestFinished } from "vitest";
import { calls, prose, result, Run, schema, system, user } from "./chat.ts";
import { deltaEncoder } from "./deltas.ts";

/** Starts a service for the length of one test. */
export async function started(service, options) {
  onTestFinished(() => service.stop());
  return service.start(options);
}

/** A tool loop in the delta form, as one post for each step. Only `kept` messages follow the task. */
export function* toolLoop(id, { length, rules, output, kept = Infinity }) {
  const [run, encode, history] = [new Run(id), deltaEncoder(), []];
  const head = [system(prose("rules", rules)), user(prose(`task ${id}`, 300))];
  const tools = ["read", "write", "search", "list", "run"].map((name) => schema(name, prose(name, rules / 15)));
  for (let turn = 0; turn < length; turn++) {
    const [call, text] = [calls([`c${turn}`, "read", { turn }]), prose(`${id} ${turn}`, output)];
    const usage = { prompt_tokens: Math.round((rules + (Math.min(kept, 2 * turn) * output) / 2) / 3) };
    const step = run.step([...head, ...history.slice(-kept)], call, { params: { tools }, usage }).steps.pop();
    yield { steps: [encode({ ...step, step_id: `s${turn}` })], tool_calls: run.tool_calls.slice(-1) };
    run.tool("read", { turn }, text);
    history.push(call, result(`c${turn}`, text));
  }
}

export async function analyse(service, id) {
  for (let reply; !reply || reply.analysis === "pending";) {
    reply = await service.json(`/v1/traces/${id}/explanation`);
    expect(reply.error).toBeUndefined();
  }
}

import { calls, prose, result, Run, schema, system, user } from "./chat.ts";

export const [rules, task] = [system(prose("rules", 600)), user(prose("task"))];
export const output = (turn) => prose(`output ${turn}`, 1000);

/** A tool loop. `insert` changes a result on its way in, and `send` the messages of one call. */
export function loop({
  insert = (text) => text,
  send = (messages) => messages,
  record = () => ({}),
  after = () => {},
  turns = 6,
} = {}) {
  const run = new Run();
  const messages = [rules, task];
  for (let turn = 0; turn < turns; turn++) {
    const call = calls([`c${turn}`, "read", { turn }]);
    run
      .step(send(messages, turn), call, { params: { tools: [schema("read")] }, ...record(turn) })
      .tool("read", { turn }, output(turn));
    after(run, [...messages], turn);
    messages.push(call, result(`c${turn}`, insert(output(turn), turn)));
  }
  return run;
}

export const window = (messages) => [rules, ...messages.slice(1).slice(-4)];

/** The part of a batch that tags `text` in `run`. */
export const tag = (run, text) => ({ tags: [{ trace_id: run.id, label: "policy", texts: [text] }] });

// Turns a recorded run into the records that its agent would have posted, in one of the forms of forms.ts.
import { START } from "./chat.ts";
import { textOf } from "./corpus.ts";

/**
 * A run's calls, each a prefix of its messages. `ran` lists the tools whose results a call is the first to hold, with
 * each result's index. An agent with no tool messages gets its results as user messages.
 */
export function callsOf(run, form) {
  const { messages } = run;
  const hasToolMessages = messages.some(({ role }) => role === "tool");
  const [model] = form.models(run);
  return messages.flatMap((reply, end) => {
    if (reply.role !== "assistant" || end === 0) return [];
    const asked = messages.findLastIndex(({ role }, at) => at < end && role === "assistant");
    const ran = messages.slice(0, end).flatMap((message, at) => {
      if (asked < 0 || at <= asked || (hasToolMessages && message.role !== "tool")) return [];
      const call = messages[asked].tool_calls?.find(({ id }) => id === message.tool_call_id)?.function;
      const args = call ? JSON.parse(call.arguments || "{}") : { command: textOf(messages[asked].content) };
      return [{ at, name: call?.name ?? "shell", args, result: textOf(message.content) }];
    });
    return [{ model, tools: run.tools ?? undefined, messages: messages.slice(0, end), reply, ran }];
  });
}

/** Tool records carry no call id, as when a tool is wrapped by the SDK. */
export function batchOf(trace_id, calls, form) {
  const batch = { steps: [], tool_calls: [] };
  let time = START;
  const stamp = () => ({ trace_id, started_at: new Date((time += 1000)).toISOString() });
  for (const call of calls) {
    for (const { name, args, result } of call.ran ?? [])
      batch.tool_calls.push({ ...stamp(), tool_name: name, args_raw: args, result_as_returned: result });
    const [status, response] = call.failure ?? [200, form.response(call)];
    batch.steps.push({
      ...stamp(),
      url: form.url,
      request: JSON.stringify(form.request(call)),
      status,
      response,
      ...call.record,
    });
  }
  return batch;
}

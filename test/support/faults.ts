// Faults to plant in a run's calls. Each gives the changed calls, or nothing if step `k` does not lend itself to it.
import { textOf } from "./corpus.ts";

const from = (calls, k, change) => calls.map((call, at) => (at < k ? call : { ...call, ...change(call, at) }));
const at = (calls, k, fields) => calls.with(k, { ...calls[k], ...fields });
const replace = (calls, k, index, content) =>
  from(calls, k, ({ messages }) => ({ messages: messages.with(index, { ...messages[index], content }) }));
const longResult = (call) => call.ran.find(({ result }) => result.length >= 120);
const hasSystem = (calls) => calls[0].messages[0].role === "system";

const cut = (shorten) => ({
  type: "truncation",
  plant(calls, k) {
    const run = longResult(calls[k]);
    return run && replace(calls, k, run.at, shorten(run.result, Math.floor(run.result.length / 4)));
  },
});

export const FAULTS = {
  "tail cut": cut((text, n) => text.slice(0, 2 * n)),
  "tail cut, marked": cut((text, n) => `${text.slice(0, 2 * n)}\n[truncated]`),
  "head cut": cut((text, n) => text.slice(-2 * n)),
  "head cut, marked": cut((text, n) => `[earlier output omitted]\n${text.slice(-2 * n)}`),
  "middle cut": cut((text, n) => text.slice(0, n) + text.slice(-n)),
  "middle cut, marked": cut((text, n) => `${text.slice(0, n)}\n… ${2 * n} characters …\n${text.slice(-n)}`),
  "later elision": {
    type: "truncation",
    plant(calls, k) {
      const run = calls.slice(0, k).map(longResult).findLast(Boolean);
      return run && replace(calls, k, run.at, "[old output removed]");
    },
  },
  "swapped result": {
    type: "tool_result_mismatch",
    plant(calls, k) {
      const [run] = calls[k].ran;
      const other = calls
        .slice(0, k)
        .flatMap(({ ran }) => ran)
        .findLast(({ result }) => result.length > 20 && result !== run?.result);
      return run && other && replace(calls, k, run.at, other.result);
    },
  },
  "lost result": {
    type: "orphaned_tool_call",
    plant(calls, k) {
      const index = calls[k].ran[0]?.at;
      return (
        calls[k].messages[index]?.role === "tool" &&
        from(calls, k, ({ messages }) => ({ messages: messages.toSpliced(index, 1) }))
      );
    },
  },
  "sliding window": {
    type: "dropped_message",
    plant(calls, k) {
      const head = Number(hasSystem(calls));
      // From step k on, the oldest turn goes as each new one comes.
      return from(calls, k, ({ messages }, step) => ({
        messages: messages.toSpliced(head, calls[step - k].messages.length - head),
      }));
    },
  },
  "lost system prompt": {
    type: "dropped_message",
    plant: (calls, k) => hasSystem(calls) && from(calls, k, ({ messages }) => ({ messages: messages.slice(1) })),
  },
  "changing timestamp": {
    type: "cache_break",
    plant: (calls, k) =>
      from(calls, 0, ({ messages }, step) => {
        const [first, ...rest] = hasSystem(calls) ? messages : [{ content: "" }, ...messages];
        const time = new Date(Date.UTC(2026, 11, 1, 9, 0, step < k ? 0 : 7 * step)).toISOString();
        return { messages: [{ role: "system", content: `The time is ${time}.\n${textOf(first.content)}` }, ...rest] };
      }),
  },
  "reordered tools": {
    type: "cache_break",
    plant: (calls, k) => calls[0].tools?.length > 1 && from(calls, k, ({ tools }) => ({ tools: tools.toReversed() })),
  },
  "model switch": {
    type: "cache_break",
    plant: (calls, k, form) => from(calls, k, () => ({ model: form.models({})[1] })),
  },
  "cut output": { type: "budget_overflow", plant: (calls, k) => at(calls, k, { isCut: true }) },
  "refused input": {
    type: "budget_overflow",
    plant: (calls, k, form) => at(calls, k, { failure: [400, form.overflow] }).slice(0, k + 1),
  },
};

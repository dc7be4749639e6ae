// Pairs of steps with a prefix that is long enough for a provider to cache.
import { assistant, prose, Run, schema, system, user } from "./chat.ts";

export const rules = prose("rules", 9000);
export const search = schema("search", prose("search", 400));
export const refund = schema("refund", prose("refund", 400));
export const ask = user(prose("ask"));
export const answer = assistant(prose("answer"));
export const more = user(prose("more"));
/** A `second` whose prompt has a later time. */
export const later = { prompt: `Time: 09:00:07\n${rules}` };

/** Two steps of one conversation. `second` changes the later one, and `both` each. */
export function cachePair(form, second = {}, { wait = 0, both = {}, edit = (request) => request, usage = [] } = {}) {
  const run = new Run();
  const first = {
    model: form.models({ model: "gpt-4o" })[0],
    tools: [search, refund],
    prompt: `Time: 09:00:00\n${rules}`,
    ...both,
  };
  for (const [order, { prompt, ...call }] of [first, { ...first, ...second }].entries()) {
    const messages = [system(prompt), ask, ...(order ? [answer, more] : [])];
    run.wait(order * wait).step([], undefined, {
      url: form.url,
      request: edit(form.request({ ...call, messages }), order),
      response: { ...form.response({ reply: answer }), usage: usage[order] },
    });
  }
  return run;
}

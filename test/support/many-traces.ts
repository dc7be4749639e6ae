// A project with many traces, for the cost of listing it.
import { assistant, Run, START, user } from "./chat.ts";

const MINUTE = 60_000;

/** One in 50 fails, one in 1,000 is of a rare agent, and a customer has 40. */
function traceOf(number, total) {
  const isFailed = number % 50 === 7;
  return new Run(`run-${number}`, START - (total - number) * MINUTE).step(
    [user(`Question ${number}`)],
    assistant("Yes"),
    {
      agent_name: number % 1000 === 3 ? "rare" : `agent-${number % 7}`,
      metadata: { customer: `c_${number % (total / 40)}`, plan: number % 3 === 0 ? "pro" : "free" },
      ...(isFailed && { status: 400, response: { error: { message: "Refused" } } }),
    },
  ).steps[0];
}

export async function storeMany(service, total) {
  for (let from = 0; from < total; from += 2000)
    await service.store({ steps: Array.from({ length: 2000 }, (_, at) => traceOf(from + at, total)) });
}

const dayAt = (total, share) => new Date(START - Math.round(share * total) * MINUTE).toISOString();

export const filtersFor = (total) => ({
  none: {},
  agent_name: { agent_name: "agent-3" },
  "agent_name, rare": { agent_name: "rare" },
  metadata: { metadata: { customer: "c_11" } },
  "metadata, common": { metadata: { plan: "pro" } },
  "query, a value": { query: "c_11" },
  "query, an id": { query: "run-1234" },
  "has_anomalies true": { has_anomalies: true },
  "has_anomalies false": { has_anomalies: false },
  since: { since: dayAt(total, 0.5) },
  until: { until: dayAt(total, 0.5) },
  "since and until": { since: dayAt(total, 0.6), until: dayAt(total, 0.5) },
});

/** For a page of 20, and for the page after it. */
export async function rowsReadPerRow(service, filter) {
  await service.counts();
  const first = await service.call("list_traces", filter);
  const next = first.next_cursor && (await service.call("list_traces", { ...filter, cursor: first.next_cursor }));
  return (await service.counts()).rowsRead / (first.traces.length + (next?.traces.length ?? 0));
}

/** For a page of 20 and for the page after it: the most rows that it read from any one database. */
export async function mostRowsFromOneDatabase(service, filter) {
  const mostRows = async () => Math.max(...Object.values((await service.counts()).rowsReadFrom));
  await service.counts();
  const { traces, next_cursor: cursor } = await service.call("list_traces", filter);
  if (traces.length === 0) throw new Error(`No trace matches ${JSON.stringify(filter)}.`);
  const first = await mostRows();
  if (!cursor) return first;
  await service.call("list_traces", { ...filter, cursor });
  return Math.max(first, await mostRows());
}

/** Asks until every trace is analysed. */
export async function analyseAll(service) {
  while ((await service.call("list_traces", { has_anomalies: true })).analysis);
}

// Agents that record through the SDK, with its default timeout, while the service is down for a minute at a time.
import { assistant, completion, prose, user } from "./chat.ts";
import { fakeClock } from "./fake-clock.ts";
import { randomOf } from "./random.ts";
import { newId } from "./service.ts";

const MINUTE = 60_000;

/** What becomes of a post in each kind of outage. `send` passes it on to the service. */
const OUTAGES = {
  unavailable: async () => new Response("Unavailable", { status: 503 }),
  limited: async () => new Response("Slow down", { status: 429, headers: { "retry-after": "15" } }),
  unreachable: () => Promise.reject(new TypeError("fetch failed")),
  silent: () => new Promise(() => {}),
  "answers are lost": (send) => send().then(() => Promise.reject(new TypeError("connection reset"))),
};

/**
 * Runs two conversations through one outage of each kind. One keeps its trace object, and the other makes one for each
 * turn. Nothing is flushed at the end. Gives the requests that were recorded, and what `onError` was told.
 */
export async function simulateOutages(service, seed) {
  using clock = fakeClock();
  const random = randomOf(seed);
  const kinds = Object.keys(OUTAGES);
  const outages = [];
  let end = 0;
  while (kinds.length > 0) {
    const [kind] = kinds.splice(random.below(kinds.length), 1);
    const start = end + random.below(20_000);
    end = start + MINUTE;
    outages.push({ kind, start, end, posts: 0 });
  }

  function transport(url, init) {
    const send = () => clock.fetch(url, init);
    const outage = outages.find((each) => each.start <= clock.elapsed() && clock.elapsed() < each.end);
    if (!outage) return send();
    outage.posts++;
    return OUTAGES[outage.kind](send);
  }

  const errors = [];
  const start = (id) => service.trace({ id, transport, timeout: undefined, onError: (e) => errors.push(e.message) });
  const lasting = start(newId("lasting"));
  const conversations = [lasting.id, newId("brief")].map((id) => ({ id, history: [user(prose(id))], requests: [] }));

  while (clock.elapsed() < end) {
    const { id, history, requests } = random.pick(conversations);
    const trace = id === lasting.id ? lasting : start(id);
    const reply = assistant(prose(random.below(1e9)));
    const request = JSON.stringify({ model: "gpt-4o", messages: history });
    trace.record({ request, response: completion(reply) });
    requests.push(request);
    history.push(reply, user(`Turn ${requests.length}`));
    if (random.chance(0.3)) void trace.flush();
    await clock.advance(1000 + random.below(20_000));
  }
  await clock.advance(5 * MINUTE);
  return { conversations, outages, errors };
}

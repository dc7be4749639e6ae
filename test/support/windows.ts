// Context windows from the corpus runs, healthy and damaged.
import { runs, textOf } from "./corpus.ts";

const SHORTEST = 8;

/** Runs of one domain share their vocabulary, so they cannot stand in for foreign content. */
const domainOf = ({ id }) => (id.startsWith("tau") ? "airline" : /math|newton/.test(id) ? "science" : "code");

export const contentOf = ({ content, tool_calls = [] }) =>
  [textOf(content), ...(tool_calls ?? []).map(({ function: call }) => `${call.name} ${call.arguments}`)]
    .join("\n")
    .trim() || "(empty)";

function random(seed) {
  let state = seed;
  return (range) => ((state = Math.imul(state, 1_103_515_245) + 12_345) >>> 8) % range;
}

/** The runs, of which every third is kept out of the tuning. */
export const splitRuns = () => runs().map((run, at) => ({ ...run, domain: domainOf(run), isKeptOut: at % 3 === 2 }));

/** The request of each call, from eight messages on. */
export const windowsOf = ({ messages }) =>
  messages.flatMap(({ role }, end) => (role === "assistant" && end >= SHORTEST ? [messages.slice(0, end)] : []));

export const taskOf = (messages) => contentOf(messages.find(({ role }) => role === "user"));

const headLength = (messages) => messages.findIndex(({ role }) => role === "assistant");

/** A turn is a message with the tool results that answer it. */
function turnsOf(messages) {
  const turns = [];
  for (const message of messages.slice(headLength(messages))) {
    if (message.role !== "tool") turns.push([]);
    turns.at(-1).push(message);
  }
  return turns;
}

export function damager(all, run, seed) {
  const next = random(seed);
  const pick = (list) => list[next(list.length)];
  const foreign = () => pick(all.filter(({ domain }) => domain !== run.domain));
  const shuffle = (list) =>
    list
      .map((each) => [next(1e6), each])
      .sort(([a], [b]) => a - b)
      .map(([, each]) => each);
  const withBody = (messages, body) => [...messages.slice(0, headLength(messages)), ...body];
  /** Half of the parts give way to parts of other domains' runs, and then all are shuffled. */
  const scramble = (messages, partsOf) =>
    withBody(
      messages,
      shuffle(partsOf(messages).map((part, at) => (at % 2 ? part : pick(partsOf(foreign().messages))))).flat(),
    );
  return {
    scrambledTurns: (messages) => scramble(messages, turnsOf),
    scrambledMessages: (messages) =>
      scramble(messages, (each) =>
        turnsOf(each)
          .flat()
          .map((message) => [message]),
      ),
    /** Its own turns come again until they are half of its text. */
    repeated(messages) {
      const [size, copies] = [JSON.stringify(messages).length, []];
      while (JSON.stringify(copies).length < size) copies.push(...pick(turnsOf(messages)));
      return [...messages, ...copies];
    },
    foreignTask: () => taskOf(foreign().messages),
  };
}

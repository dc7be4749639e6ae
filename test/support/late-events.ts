// Random runs whose tags and untimed tool calls arrive at any time.
import { assistant, calls, prose, result, Run, system, user } from "./chat.ts";

const TURNS = 14;

/** The steps of an agent that sends its history, whole or as a window, with results in tool messages or in the user's. */
function chatSender(run, { chance, pick }) {
  const history = [user(prose("task", 200))];
  const kept = pick([Infinity, Infinity, 4, 8]);
  const hasClock = chance(0.2);
  const isPlainText = chance(0.25);
  return (turn, uses) => {
    const rules = system(prose("rules", 300) + (hasClock ? ` It is ${turn} o'clock.` : ""));
    const reply = isPlainText ? assistant(`Run ${turn}`) : calls(...uses.map(({ id, name, args }) => [id, name, args]));
    run.step([rules, ...history.slice(-kept)], reply);
    history.push(reply, ...uses.map(({ id, shown }) => (isPlainText ? user(`Got: ${shown}`) : result(id, shown))));
    if (chance(0.2)) history.push(user(prose(`question ${turn}`, 100)));
  };
}

/** The steps of an agent whose history the provider holds. Its replies' words are in no request. */
function heldSender(run) {
  let input = [user(prose("task", 200))];
  return (turn, uses) => {
    const said = {
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text: prose(`said ${turn}`, 100) }],
    };
    const asked = uses.map(({ id, name, args }) => ({
      type: "function_call",
      call_id: id,
      name,
      arguments: JSON.stringify(args),
    }));
    run.step([], undefined, {
      url: "https://api.openai.com/v1/responses",
      request: JSON.stringify({ model: "gpt-4o", input, previous_response_id: turn > 0 ? `r${turn - 1}` : undefined }),
      response: JSON.stringify({ id: `r${turn}`, object: "response", status: "completed", output: [said, ...asked] }),
    });
    input = uses.map(({ id, shown }) => ({ type: "function_call_output", call_id: id, output: shown }));
  };
}

function toolUse(name, { chance, pick, below }, earlier) {
  const returned = chance(0.1) ? "OK" : prose(`result ${name}`, 300);
  const faults = [returned.slice(0, 120), "Something else.", earlier.at(-1)?.returned ?? ""];
  return {
    id: `c${name}`,
    name: pick(["read", "read", "search"]),
    args: { path: chance(0.15) ? `common ${below(2)}` : name },
    returned,
    shown: chance(0.2) ? pick(faults) : returned,
  };
}

/** Gives the trace's id, and its posts in the order of their arrival. */
export function lateEventPosts(random) {
  const { chance, pick, below } = random;
  const run = new Run();
  const send = (chance(0.2) ? heldSender : chatSender)(run, random);
  const [untimedShare, idShare] = [pick([0.3, 1]), pick([0, 0.5, 1])];
  const arrivals = [];
  const uses = [];
  for (let turn = 0; turn < TURNS; turn++) {
    const own = Array.from({ length: pick([1, 1, 1, 3]) }, (_, at) => toolUse(`${turn}-${at}`, random, uses));
    uses.push(...own);
    send(turn, own);
    arrivals.push({ turn, list: "steps", record: run.steps.at(-1) });
    for (const { id, name, args, returned } of own.filter(() => chance(0.9))) {
      const isUntimed = chance(untimedShare);
      run.tool(name, chance(0.9) ? pick([args, args, { path: "rewritten" }]) : undefined, returned, {
        ...(chance(idShare) && { tool_call_id: id }),
        ...(isUntimed && { started_at: undefined, seq: chance(0.05) ? 0 : undefined }),
        ...(chance(0.05) && { error: "Error: no" }),
      });
      arrivals.push({
        turn: isUntimed && chance(0.4) ? below(TURNS + 4) : turn,
        list: "tool_calls",
        record: run.tool_calls.at(-1),
      });
    }
    // Steps that are far apart are not analysed again for the sake of a timed call.
    run.wait(100_000);
  }

  const texts = () => [
    pick(uses).returned.slice(0, pick([60, 400])),
    prose(`said ${below(TURNS)}`, 100),
    prose(`question ${below(TURNS)}`, 100),
  ];
  const pool = [...texts(), ...texts(), prose("task", 200)];
  for (let count = 0; count < 6; count++) {
    // Spacing does not count, so a text can come again in another spelling.
    const spelt = () => pick(pool).replaceAll(" ", pick([" ", " ", "   "]));
    const record = {
      trace_id: run.id,
      label: pick(["policy", "memory"]),
      texts: chance(0.5) ? [spelt()] : [spelt(), spelt()],
    };
    arrivals.push({ turn: below(TURNS + 4), list: "tags", record });
  }

  const posts = Object.values(Object.groupBy(arrivals, ({ turn }) => turn)).map((together) => {
    const post = {};
    for (const { list, record } of together) (post[list] ??= []).push(record);
    return post;
  });
  return { id: run.id, posts };
}

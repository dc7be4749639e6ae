// A support chat in plain English, for tests that depend on what is said.
import { assistant, Run, system, user } from "./chat.ts";

export const RULES = system("You are the assistant of an outdoor shop. Answer briefly, and never invent a price.");
export const TASK = user(
  "Please plan a walking trip around Lake Bohinj for my daughter Mirela and me, under 640 euros, and never book a night bus.",
);
export const TURNS = [
  [TASK, assistant("I suggest starting at the southern shore, with two short stages and a hut in between.")],
  [
    user("Which boots suit wet limestone?"),
    assistant("Stiff soles with soft rubber grip best, so try our mid-height pair."),
  ],
  [user("Do gift vouchers expire?"), assistant("They last three years from purchase, online as well as at the till.")],
  [user("Where is your nearest branch?"), assistant("It stands beside the railway station, and opens daily at nine.")],
  [
    user("Can tents be repaired?"),
    assistant("Torn fabric and broken poles go to the workshop, which takes a fortnight."),
  ],
];

/** The chat, a step a question. `send` changes the messages of one call. */
export function shopChat({ send = (messages) => messages, turns = TURNS.length, record = {} } = {}) {
  const run = new Run();
  const messages = [RULES];
  for (const [turn, [question, answer]] of TURNS.slice(0, turns).entries()) {
    messages.push(question);
    run.step(send([...messages], turn), answer, record);
    messages.push(answer);
  }
  return run;
}

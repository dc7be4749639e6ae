// A scripted week of a support agent. Release 1.1 comes on the fifth day: it edits the prompt, and cuts a tool's result.
import { assistant, calls, prose, result, Run, schema, system, user } from "./chat.ts";

export const DAY_MS = 86_400_000;
export const BAD_DAY = 4;
const POLICY = prose("policy", 900);
const CUSTOMERS = ["c_1", "c_2", "c_3"];
const NAMES = ["Ada Byrne", "Bo Chen", "Cem Demir", "Dara Eze"];
const TOOLS = [schema("read_policy"), schema("send_fax")];

const rulesOf = (version, name, at) =>
  system(
    [
      "You are the support agent of a kitchenware shop.",
      `You are talking to ${name}. The time is ${new Date(at).toISOString()}.`,
      version === "1.0" ? "Never promise what the policy does not say." : "Keep every answer under two sentences.",
      prose("rules", 400),
    ].join("\n"),
  );

/** One chat of two steps. Customer c_3 sends ten times as many tokens as the others. */
export function supportChat(id, at, { version = "1.0", number = 0, isFaulty = version !== "1.0" } = {}) {
  const customer = CUSTOMERS[number % CUSTOMERS.length];
  const opening = [rulesOf(version, NAMES[number % NAMES.length], at), user(prose(`question ${id}`))];
  const call = calls(["c1", "read_policy", { topic: "returns" }]);
  const record = (step) => ({
    agent_name: "support",
    agent_version: version,
    metadata: { customer },
    params: { tools: TOOLS },
    usage: { prompt_tokens: customer === "c_3" ? 10_000 : 1000, completion_tokens: 10 },
    ended_at: new Date(at + 1500 + 2000 * step).toISOString(),
  });
  return new Run(id, at)
    .step(opening, call, record(0))
    .tool("read_policy", { topic: "returns" }, POLICY)
    .step([...opening, call, result("c1", isFaulty ? POLICY.slice(0, 200) : POLICY)], assistant(prose(id)), record(1));
}

/** `start` is the first day's midnight. */
export function week(start, { chatsADay = 6, hasBadRelease = true } = {}) {
  return Array.from({ length: 7 * chatsADay }, (_, number) => {
    const day = Math.floor(number / chatsADay);
    const at = start + day * DAY_MS + (number % chatsADay) * Math.floor(DAY_MS / 2 / chatsADay);
    const version = day >= BAD_DAY ? "1.1" : "1.0";
    return supportChat(`chat-${number}`, at, { version, number, isFaulty: hasBadRelease && day >= BAD_DAY });
  });
}

/** The records of several runs, as one post. */
export const together = (runs) => ({
  steps: runs.flatMap((run) => run.steps),
  tool_calls: runs.flatMap((run) => run.tool_calls),
});

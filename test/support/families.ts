// One fault of each family, to plant in a run's calls at step `k`. `plant` gives the calls up to that step, or nothing if
// the step does not lend itself to the fault.
import { assistant, calls as callMessage, prose, system, user } from "./chat.ts";
import { textOf } from "./corpus.ts";

const isSystem = ({ role }) => role === "system";
const isUser = ({ role }) => role === "user";
const instructionsOf = ({ messages }) => messages.filter(isSystem);

/** The calls up to step `k`, with the fields that `change` gives for that step. */
function changed(calls, k, change) {
  const fields = change(calls[k], calls[k - 1].messages.length);
  return fields && [...calls.slice(0, k), { ...calls[k], ...fields }];
}

/** A fault in the messages of one request. `change` is also given the index of the last reply in them. */
const inMessages = (change) => (calls, k) =>
  changed(calls, k, ({ messages }, at) => {
    const faulty = change(messages, at, calls[k]);
    return faulty && { messages: faulty };
  });

/** Whether the message at `at` is a spoken answer, and the user and not a tool replied to it. */
const isAnswer = (messages, at, { ran }) =>
  !messages[at].tool_calls && textOf(messages[at].content).length > 80 && ran.length === 0;

const answersBefore = (messages, at) =>
  messages.slice(0, at).filter(({ role, tool_calls }) => role === "assistant" && !tool_calls);

/** The first argument of a call that is text, with other text in it. */
function withOtherArgument(call) {
  const args = JSON.parse(call.function.arguments || "{}");
  const [name] = Object.entries(args).find(([, value]) => typeof value === "string" && value.length > 3) ?? [];
  return name && { ...call, function: { ...call.function, arguments: JSON.stringify({ ...args, [name]: "ZX-0099" }) } };
}

const withThought = (message) =>
  message.tool_calls ? { ...message, thought: prose(message.tool_calls[0].function.arguments) } : message;

/** The run as a model that thinks before each call would have it. */
export const thinking = (calls) =>
  calls.map((call) => ({ ...call, messages: call.messages.map(withThought), reply: withThought(call.reply) }));

/** A call that summarises the history, and a step that goes on with that summary in its place. */
function summarised(calls, k, summaryOf, shown = (history) => history) {
  const history = calls[k].messages.filter((message) => !isSystem(message));
  const transcript = shown(history).map(({ role, content }) => `${role}: ${textOf(content)}`);
  const summary = summaryOf(textOf(history.find(isUser).content));
  const summariser = {
    ...calls[k],
    ran: [],
    tools: undefined,
    messages: [system("Condense the transcript."), user(transcript.join("\n"))],
    reply: assistant(summary),
  };
  const next = { ...calls[k], ran: [], messages: [...instructionsOf(calls[k]), user(summary)] };
  // The summariser takes the place of a step, so that the fault is still at step `k`.
  return [...calls.slice(0, k - 1), summariser, next];
}

const compaction = (summaryOf, shown) => (calls, k) =>
  k > 3 && summarised(calls.with(k, calls[k - 1]), k, summaryOf, shown);

/** A fault in the newest tool result, which no record of the tool then shows. */
const inResult = (change) => (calls, k) =>
  changed(calls, k, ({ messages }) => {
    const last = messages.at(-1);
    const content = last.role === "tool" && change(textOf(last.content));
    return content && { messages: messages.with(-1, { ...last, content }), ran: [] };
  });

/** A fault in the reply of a step that offers tools, and has just been given the result of a call with no words. */
const inReply = (replyOf) => (calls, k) =>
  changed(calls, k, ({ tools, messages }, at) => {
    const isInLoop = tools && messages.at(-1).role === "tool" && !messages[at].content;
    return isInLoop && { reply: replyOf(tools[0].function) };
  });

const MEMORY = `<memory>${prose("memory", 400)}</memory>`;

export const FAMILIES = {
  "a reply that is never saved": {
    cause: "reply_not_saved",
    plant: inMessages((messages, at, call) => isAnswer(messages, at, call) && messages.toSpliced(at, 1)),
  },
  "reasoning that is dropped in a tool loop": {
    cause: "lost_reasoning",
    needs: "signsReasoning",
    plant: (calls, k) =>
      inMessages(
        (messages, at) =>
          messages[at].thought &&
          messages.at(-1).role === "tool" &&
          messages.with(at, { ...messages[at], thought: undefined }),
      )(thinking(calls), k),
  },
  "a chat that starts empty": {
    cause: "history_reset",
    severity: "high",
    plant: inMessages(
      (messages, at, call) =>
        isAnswer(messages, at, call) &&
        answersBefore(messages, at).length > 0 && [...instructionsOf(call), messages.at(-1)],
    ),
  },
  "another user's history": {
    cause: "foreign_history",
    severity: "high",
    plant: inMessages(
      (messages, at, call) =>
        isAnswer(messages, at, call) &&
        answersBefore(messages, at).length > 0 && [
          ...instructionsOf(call),
          user(prose("stranger")),
          assistant(prose("to the stranger")),
          messages.at(-1),
        ],
    ),
  },
  "a summary that leaves out the task": {
    cause: "summary_lost_task",
    severity: "high",
    plant: compaction(
      () => "So far some commands were tried, and a few of them gave errors. More remains to be done here.",
    ),
  },
  "a summary that keeps the task": {
    cause: "compacted",
    severity: "low",
    plant: compaction((task) => `The user asked: ${task.slice(0, 1500)}\nSo far some commands were tried.`),
  },
  "a reply that is replayed with a name before it": {
    cause: "altered_reply",
    plant: inMessages(
      (messages, at, call) =>
        isAnswer(messages, at, call) && messages.with(at, assistant(`Agent Kim: ${textOf(messages[at].content)}`)),
    ),
  },
  "a call that is replayed with another argument": {
    cause: "altered_arguments",
    plant: inMessages((messages, at) => {
      const altered = messages[at].tool_calls && withOtherArgument(messages[at].tool_calls[0]);
      return altered && messages.with(at, { ...messages[at], tool_calls: messages[at].tool_calls.with(0, altered) });
    }),
  },
  "a message that is sent twice": {
    cause: "doubled_turn",
    plant: inMessages((messages, at, call) => isAnswer(messages, at, call) && [...messages, messages.at(-1)]),
  },
  "a turn that is appended twice": {
    cause: "doubled_turn",
    plant: inMessages((messages, at) => messages[at].tool_calls && [...messages, ...messages.slice(at)]),
  },
  "a system prompt that is sent twice": {
    cause: "doubled_instructions",
    plant: inMessages((messages) => isSystem(messages[0]) && [messages[0], ...messages]),
  },
  "a memory block that piles up": {
    cause: "accumulated_block",
    plant: (calls, k) => {
      const [before, now] = [calls[k - 1].messages.length - 1, calls[k].messages.length - 1];
      if (!isUser(calls[k].messages[before]) || !isAnswer(calls[k].messages, before + 1, calls[k])) return undefined;
      const withMemory = (call) => ({
        ...call,
        messages: call.messages.flatMap((message, at) =>
          at === before || at === now ? [user(MEMORY), message] : message,
        ),
      });
      return calls.slice(0, k + 1).map(withMemory);
    },
  },
  "history that is newest first": {
    cause: "out_of_order",
    plant: inMessages((messages, at, call) => {
      const history = messages.slice(0, -1).filter((message) => !isSystem(message));
      const isPlainChat = isAnswer(messages, at, call) && history.every(({ role }) => role !== "tool");
      return isPlainChat && [...instructionsOf(call), ...history.toReversed(), messages.at(-1)];
    }),
  },
  "a call that is written as text": {
    cause: "call_as_text",
    plant: inReply(({ name }) => assistant(`<tool_call>{"name": "${name}", "arguments": {"id": "A1"}}</tool_call>`)),
  },
  "a call to a tool that is not offered": {
    cause: "tool_not_offered",
    plant: inReply(() => callMessage(["x1", "send_fax", { to: "A1" }])),
  },
  "an empty reply that ends the work": { cause: "empty_reply", plant: inReply(() => assistant("")) },
  "an object that is printed as such": { cause: "stringified_value", plant: inResult(() => "[object Object]") },
  "a result that is encoded three times": {
    cause: "over_escaped",
    plant: inResult((text) => /^\{".{100}/.test(text) && JSON.stringify(JSON.stringify(JSON.stringify(text)))),
  },
  "a cut that the result announces": {
    cause: "announced_cut",
    severity: "low",
    plant: inResult((text) => text.length > 400 && `${text.slice(0, 200)}\n[... 5,120 characters truncated ...]`),
  },
  "a variable that is not rendered": {
    cause: "unrendered_variable",
    plant: inMessages(
      (messages, at, call) => isAnswer(messages, at, call) && messages.with(-1, user("Message: {{user_input}}")),
    ),
  },
  "a call that is never run": {
    cause: "call_dropped",
    plant: (calls, k) =>
      changed(calls, k, ({ messages, tools }, at) => {
        const isCall = tools && messages[at].tool_calls && !messages[at].content;
        return isCall && { messages: [...messages.slice(0, at), user("Are you still there?")], ran: [] };
      }),
  },
};

// Builders for Chat Completions runs in the plain form of POST /v1/steps.
export const CHAT_URL = "https://api.openai.com/v1/chat/completions";
export const START = Date.parse("2026-12-01T09:00:00Z");

export const system = (content) => ({ role: "system", content });
export const user = (content) => ({ role: "user", content });
export const assistant = (content) => ({ role: "assistant", content });
export const result = (id, content) => ({ role: "tool", tool_call_id: id, content });
export const calls = (...list) => ({
  role: "assistant",
  content: null,
  tool_calls: list.map(([id, name, args]) => ({
    id,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  })),
});
export const schema = (name, description = `Does ${name}.`) => ({
  type: "function",
  function: { name, description, parameters: { type: "object" } },
});

export const completion = (message, { finish, usage } = {}) => ({
  object: "chat.completion",
  choices: [{ index: 0, message, finish_reason: finish ?? (message.tool_calls ? "tool_calls" : "stop") }],
  usage,
});

/** Deterministic prose of about `length` characters, different for each seed. */
export function prose(seed, length = 200) {
  let state = 0;
  for (const character of `seed ${seed}`) state = Math.imul(state, 31) + character.charCodeAt(0);
  const next = (range) => ((state = Math.imul(state, 1_103_515_245) + 12_345) >>> 8) % range;
  const syllable = () => "bdfgklmnprstvz"[next(14)] + "aeiou"[next(5)];
  let text = "";
  while (text.length < length) text += Array.from({ length: 1 + next(3) }, syllable).join("") + (next(9) ? " " : ". ");
  return `${text.trim()}.`;
}

/** Collects the records of one trace, a second apart. */
export class Run {
  steps = [];
  tool_calls = [];
  #at;

  constructor(id = `trace-${crypto.randomUUID().slice(0, 8)}`, at = START) {
    this.id = id;
    this.#at = at;
  }

  wait(ms) {
    this.#at += ms;
    return this;
  }

  #stamp() {
    this.#at += 1000;
    return { trace_id: this.id, started_at: new Date(this.#at).toISOString() };
  }

  step(messages, reply, { params, finish, usage, ...record } = {}) {
    this.steps.push({
      ...this.#stamp(),
      step_id: `s${this.steps.length}`,
      url: CHAT_URL,
      status: 200,
      request: JSON.stringify({ model: "gpt-4o", messages, ...params }),
      response: reply && JSON.stringify(completion(reply, { finish, usage })),
      ...record,
    });
    return this;
  }

  tool(tool_name, args_raw, result_as_returned, record = {}) {
    this.tool_calls.push({
      ...this.#stamp(),
      id: `t${this.tool_calls.length}`,
      tool_name,
      args_raw,
      result_as_returned,
      ...record,
    });
    return this;
  }

  get batch() {
    return { steps: this.steps, tool_calls: this.tool_calls };
  }
}

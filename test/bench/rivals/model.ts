// A model that answers at once, in the agent's own process, so that what tracing adds is not lost in a network's noise.
const encode = (text) => new TextEncoder().encode(text);
const head = { id: "chatcmpl-bench", created: 1_767_225_600, model: "gpt-5" };
const usage = { prompt_tokens: 1000, completion_tokens: 100, total_tokens: 1100 };

/** An event for every four characters, which is about a token. */
function events({ content, tool_calls }) {
  const event = (fields) => `data: ${JSON.stringify({ ...head, object: "chat.completion.chunk", ...fields })}\n\n`;
  const choice = (delta, finish_reason = null) => event({ choices: [{ index: 0, delta, finish_reason }] });
  return [
    choice({ role: "assistant", content: "" }),
    ...content.match(/.{1,4}/gsu).map((piece) => choice({ content: piece })),
    choice({ tool_calls: [{ index: 0, ...tool_calls[0] }] }),
    choice({}, "tool_calls"),
    event({ choices: [], usage }),
    "data: [DONE]\n\n",
  ];
}

/** The chunks of the response's body. */
function chunksOf({ params, reply }) {
  if (params.stream) return events(reply).map(encode);
  const choices = [{ index: 0, message: reply, finish_reason: "tool_calls" }];
  return [encode(JSON.stringify({ ...head, object: "chat.completion", choices, usage }))];
}

/** A `fetch` that gives the replies of `calls` in turn, a chunk for each read, as a byte stream like a real one's. */
export function modelFetch(calls) {
  const bodies = calls.map(chunksOf);
  const type = calls[0].params.stream ? "text/event-stream" : "application/json";
  return async () => {
    const chunks = bodies.shift();
    const pull = (out) => (chunks.length ? out.enqueue(chunks.shift()) : out.close());
    return new Response(new ReadableStream({ type: "bytes", pull }), { headers: { "content-type": type } });
  };
}

// Builders for Responses API runs, whose history the provider can hold.
import { prose } from "./chat.ts";
import { rules } from "./loop.ts";

/** Adds a step to `run` whose response has `id` and one `item`. */
export function responses(
  run,
  request,
  id,
  item = { type: "message", role: "assistant", content: [{ type: "output_text", text: prose(id) }] },
) {
  return run.step([], undefined, {
    url: "https://api.openai.com/v1/responses",
    request: JSON.stringify(
      {
        model: "gpt-5",
        instructions: rules.content,
        tools: [{ type: "function", name: "read" }],
        x_unknown: { kept: 1 },
        ...request,
      },
      null,
      1,
    ),
    response: { object: "response", id, status: "completed", output: [item] },
  });
}

export const readCall = { type: "function_call", call_id: "c1", name: "read", arguments: "{}" };

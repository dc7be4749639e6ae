// A stand-in for a model provider. It answers by rule from what is in the request, so what the agent loses shows.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type OpenAI from "openai";
import { estimateTokenCount } from "tokenx";

type Request = OpenAI.ChatCompletionCreateParams;
type Answer = { content: string } | { tool: string; args: object };

function decide({ messages }: Request): Answer {
  const seen = JSON.stringify(messages);
  const last = messages.at(-1);
  const said = JSON.stringify(last?.content);
  const order = /\bA-\d{4}\b/.exec(seen)?.[0];
  if (last?.role === "tool" && said.includes("Refund policy")) {
    const isCovered = said.includes("arrived damaged");
    return {
      content: isCovered
        ? "Damaged goods are refunded for 90 days, so you are covered."
        : "Refunds end after 30 days, so I can't offer one.",
    };
  }
  if (last?.role === "tool")
    return {
      content: said.includes("ticket")
        ? "I have opened a ticket for you."
        : "I found it: a kettle, delivered 41 days ago.",
    };
  if (said.includes("refund") && !seen.includes("read the policy")) return { tool: "open_ticket", args: { order } };
  if (said.includes("refund")) return { tool: "read_policy", args: { topic: "refunds" } };
  if (!order) return { content: "Of course. What is your order number?" };
  return { tool: said.includes("manager") ? "open_ticket" : "look_up_order", args: { order } };
}

function complete(request: Request, number: number): object {
  const answer = decide(request);
  const message =
    "tool" in answer
      ? {
          content: null,
          tool_calls: [
            {
              id: `call_${number}`,
              type: "function",
              function: { name: answer.tool, arguments: JSON.stringify(answer.args) },
            },
          ],
        }
      : answer;
  const prompt = estimateTokenCount(JSON.stringify([request.tools, request.messages]));
  const completion = estimateTokenCount(JSON.stringify(message));
  return {
    id: `chatcmpl-${number}`,
    object: "chat.completion",
    created: Math.floor(Date.now() / 1000),
    model: request.model,
    choices: [
      { index: 0, message: { role: "assistant", ...message }, finish_reason: "tool" in answer ? "tool_calls" : "stop" },
    ],
    usage: { prompt_tokens: prompt, completion_tokens: completion, total_tokens: prompt + completion },
  };
}

export async function startScriptedModel(): Promise<{ baseURL: string; close(): void }> {
  let calls = 0;
  const server = createServer((request, response) => {
    void text(request)
      .then((body) =>
        response
          .setHeader("content-type", "application/json")
          .end(JSON.stringify(complete(JSON.parse(body) as Request, calls++))),
      )
      .catch(() => response.writeHead(400).end());
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, close: () => void server.close() };
}

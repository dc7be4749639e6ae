import { expect, test } from "vitest";
import { priceOf, providerOf } from "../../worker/analysis/tokens/pricing.ts";
import { parseRequest } from "../../worker/formats/parse.ts";
import { UNKNOWN_USAGE } from "../../worker/formats/usage.ts";
import { START } from "../support/chat.ts";

const BODIES = {
  gemini: { contents: [{ parts: [{ text: "Hi" }] }] },
  "bedrock-converse": { messages: [{ role: "user", content: [{ text: "Hi" }] }] },
  "anthropic-messages": { anthropic_version: "1", messages: [{ role: "user", content: "Hi" }] },
  "openai-chat": { messages: [{ role: "user", content: "Hi" }] },
  "ai-sdk": { prompt: [{ role: "user", content: [{ type: "text", text: "Hi" }] }] },
};
const BEDROCK = "bedrock-runtime.us-east-1.amazonaws.com/model";
const VERTEX = "us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers";
const SONNET = "us.anthropic.claude-sonnet-4-5-20250929-v1:0";
const LLAMA = "@cf/meta/llama-3.1-8b-instruct";
const arn = (resource) => encodeURIComponent(`arn:aws:bedrock:us-east-1:111122223333:${resource}`);

const parse = (format, url) => parseRequest(Buffer.from(JSON.stringify(BODIES[format])), url);
const cost = (url, ...models) =>
  priceOf({ ...UNKNOWN_USAGE, prompt: 1000, completion: 1 }, { models, url, at: START, overrides: {} }).cost?.input;

test.each([
  [
    "generativelanguage.googleapis.com/v1beta/models/gemini-2.5-pro:generateContent",
    "gemini",
    "google",
    "gemini-2.5-pro",
  ],
  [`${VERTEX}/google/models/gemini-2.5-pro%3AstreamGenerateContent?alt=sse`, "gemini", "vertex", "gemini-2.5-pro"],
  [
    `${VERTEX}/anthropic/models/claude-sonnet-4-5@20250929:rawPredict`,
    "anthropic-messages",
    "vertex",
    "claude-sonnet-4-5@20250929",
  ],
  [`${BEDROCK}/${encodeURIComponent(SONNET)}/converse-stream`, "bedrock-converse", "bedrock", SONNET],
  [
    `${BEDROCK}/${arn(`inference-profile/${SONNET}`)}/invoke-with-response-stream`,
    "anthropic-messages",
    "bedrock",
    SONNET,
  ],
  [`${BEDROCK}/amazon.nova-micro-v1:0/invoke`, "bedrock-converse", "bedrock", "amazon.nova-micro-v1:0"],
  ["shop.openai.azure.com/openai/deployments/gpt-4o/chat/completions?api-version=1", "openai-chat", "azure", "gpt-4o"],
  [
    "ai-gateway.vercel.sh/v4/ai/language-model/anthropic%2Fclaude-sonnet-4.5",
    "ai-sdk",
    "vercel",
    "anthropic/claude-sonnet-4.5",
  ],
  [`api.cloudflare.com/client/v4/accounts/a/ai/run/${LLAMA}`, "openai-chat", "cloudflare", LLAMA],
])("%s gives a format, a provider, a model and a price", (address, format, provider, model) => {
  const url = `https://${address}`;
  expect(parse(format, url)).toMatchObject({ format, model, blocks: [{ role: "user", text: "Hi" }] });
  expect(providerOf(url)).toBe(provider);
  expect(cost(url, model)).toBeGreaterThan(0);
});

test.each(Object.keys(BODIES))("%s is recognised with no URL, or a broken one", (format) => {
  for (const url of [undefined, "%"]) expect(parse(format, url)).toMatchObject({ format, model: null });
});

test("an opaque profile keeps its name without the account, and has no price", () => {
  const url = `https://${BEDROCK}/${arn("application-inference-profile/a1b2")}/converse`;
  const { model } = parse("bedrock-converse", url);
  expect([model, cost(url, model)]).toEqual(["application-inference-profile/a1b2", undefined]);
});

test("a global profile on Bedrock costs less than a regional one, whatever the reply calls the model", () => {
  const on = (profile) => cost(`https://${BEDROCK}/${profile}/invoke`, "claude-sonnet-4-5-20250929", profile);
  expect(on(SONNET.replace("us.", "global."))).toBeLessThan(on(SONNET));
});

test("an unknown host is its own provider", () => {
  expect(providerOf("http://localhost:11434/v1/chat/completions")).toBe("localhost:11434");
});

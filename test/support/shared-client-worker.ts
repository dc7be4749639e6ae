// A user's Worker whose client and tool are made once, at module scope.
import { env } from "cloudflare:workers";
import OpenAI from "openai";
import { currentTrace, withTrace } from "../../sdk/src/context.ts";
import { startTrace } from "../../sdk/src/index.ts";

const openai = currentTrace.wrap(new OpenAI({ apiKey: "key", baseURL: env.PROVIDER_URL, maxRetries: 0 }));
const lookup = currentTrace.tool("lookup", async (id: string) => `The order of ${id}`);

addEventListener("unhandledrejection", (event) => console.error("Unhandled:", event.reason));

async function answer(id, signal) {
  currentTrace.mark(id);
  const messages = [{ role: "user", content: await lookup(id) }];
  const stream = await openai.chat.completions.create({ model: "gpt-4o", messages, stream: true }, { signal });
  let text = "";
  for await (const chunk of stream) text += chunk.choices[0].delta.content;
  return new Response(text);
}

export default {
  fetch(request, _env, context) {
    const { pathname, searchParams } = new URL(request.url);
    const id = pathname.slice(1);
    const trace = startTrace({
      id,
      url: env.CTXTRAIL_URL,
      key: env.CTXTRAIL_KEY,
      timeout: 60_000,
      waitUntil: (work) => context.waitUntil(work),
    });
    return withTrace(trace, () => answer(id, searchParams.has("signal") ? request.signal : undefined));
  },
};

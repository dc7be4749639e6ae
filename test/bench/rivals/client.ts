// The traced client of the contender that the process's first argument names.
import dns from "node:dns";
import OpenAI from "openai";

// The collector is named by its address. Should a rival gain an endpoint of its own, it fails here and calls nobody.
const lookup = dns.lookup;
dns.lookup = (host, ...rest) => {
  if (host === "127.0.0.1") return lookup(host, ...rest);
  console.error(`${process.argv[2]} tried to reach ${host}.`);
  process.exit(1);
};
const { begin } = await import(`./contenders/${process.argv[2]}.ts`);

/** A client that is traced under `id`, with its `flush`. */
export const startClient = (fetch, id) =>
  begin(new OpenAI({ apiKey: "none", baseURL: process.env.MODEL_URL, fetch }), id);

export async function ask(client, params) {
  const answer = await client.chat.completions.create(params);
  if (!params.stream) return answer.choices[0].message.content;
  let text = "";
  for await (const chunk of answer) text += chunk.choices[0]?.delta.content ?? "";
  return text;
}

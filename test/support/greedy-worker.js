// Stands in for the Worker, and does to its bindings what the query says.
const ACTIONS = {
  queries: async ({ DB }, times) => {
    for (let at = 0; at < times; at++) await DB.batch([DB.prepare("SELECT ?").bind(at)]);
  },
  value: async ({ DB }, bytes) => DB.batch([DB.prepare("SELECT length(?)").bind("é".repeat(bytes / 2))]),
  row: ({ DB }, bytes) => DB.batch([DB.prepare("SELECT hex(zeroblob(?))").bind(bytes / 2)]),
  writes: async ({ CONTENT }, times) => {
    const key = crypto.randomUUID();
    await Promise.all(Array.from({ length: times }, () => CONTENT.put(key, "")));
  },
  subrequests: ({ OAUTH_KV }, times) =>
    Promise.all(
      Array.from({ length: times }, () =>
        OAUTH_KV.get("").catch((error) => (/subrequests/.test(error) ? Promise.reject(error) : null)),
      ),
    ),
};

export default {
  async fetch(request, env) {
    const [[action, amount]] = new URL(request.url).searchParams;
    return new Response(await ACTIONS[action](env, Number(amount)).then(() => "done", String));
  },
};

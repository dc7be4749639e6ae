// A user's Worker, with the SDK inside it.
import { startTrace } from "../../sdk/src/index.ts";
import { makeCalls } from "./fidelity-agent.ts";

export default {
  async fetch(request, env, context) {
    const { id, key, url, providerUrl } = await request.json();
    const trace = startTrace({
      id,
      key,
      url,
      transport: url ? undefined : env.CTXTRAIL,
      waitUntil: (work) => context.waitUntil(work),
    });
    // No flush: delivery rests on waitUntil.
    return Response.json(await makeCalls(providerUrl, trace.wrap));
  },
};

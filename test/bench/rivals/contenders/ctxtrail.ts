import { startTrace } from "../../../../sdk/dist/index.js";

export function begin(client, id) {
  const trace = startTrace({ id, agent: "bench" });
  return { client: trace.wrap(client), flush: trace.flush };
}

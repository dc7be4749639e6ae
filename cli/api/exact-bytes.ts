import { type Api, route } from "./client.ts";

export interface StepAddress {
  trace_id: string;
  /** An index, a step's id, or `latest`. */
  step_index: number | string;
}

/** A step's request or response, as it was captured. */
export async function exactBytes(api: Api, step: StepAddress, part: "request" | "response"): Promise<Uint8Array> {
  const { body } = await api.bytes(route`/traces/${step.trace_id}/steps/${step.step_index}/${part}`);
  return body;
}

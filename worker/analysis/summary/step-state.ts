// How a model call ended.
import type { Outcome } from "../../../sdk/src/core/wire.ts";
import type { Reply } from "../../formats/types.ts";

/** `error` is the provider's refusal, `failed` a broken connection, and `aborted` the caller's own stop. */
export const STEP_STATES = ["ok", "error", "aborted", "failed", "no_response"] as const;
export type StepState = (typeof STEP_STATES)[number];

/** Why a damaged step is not analysed. Its response is not read either, so its state says nothing. */
export const DAMAGED = "its stored content fails its checks";

/** What the sender saw of the call's end, apart from the response's body. */
export interface Ending {
  status?: number;
  outcome?: Outcome;
  error?: string;
}

export function stateOf(ending: Ending | undefined, reply: Reply | undefined): StepState {
  if (!ending) return "no_response";
  if ((ending.status ?? 0) >= 400 || reply?.error) return "error";
  // Clients stop reading at a stream's last event, which looks like an abort to the sender.
  if (reply?.finished) return "ok";
  if (ending.outcome === "aborted") return "aborted";
  const lacksLastEvent = reply?.streamed === true && reply.format !== undefined;
  if (ending.outcome === "failed" || ending.error !== undefined || lacksLastEvent) return "failed";
  return reply || ending.outcome ? "ok" : "no_response";
}

export const hasFailed = ({ state }: { state: StepState }): boolean => state === "error" || state === "failed";

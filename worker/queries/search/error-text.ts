import type { StepInput } from "../../analysis/summary/describe-step.ts";

/** All that is stored of why a call failed: the provider's words, and what the client threw. Empty if it did not. */
export function errorTextOf({ ending, reply }: Pick<StepInput, "ending" | "reply">): string {
  const { code, message, upstream } = reply?.error ?? {};
  return [code, message, upstream, ending?.error].filter(Boolean).join("\n");
}

// An observation is a fault as one step shows it. Observations with one cause are folded into a finding.
import { type Cause, traitsOf } from "./catalogue.ts";
import type { Evidence } from "./evidence.ts";
import type { Severity } from "./severity.ts";

/** Tokens that a cache hit would have saved, and what they cost over the price of a hit. */
export interface Rebilled {
  tokens: number;
  /** Null if the model has no known price. */
  dollars: number | null;
}

export interface Observation {
  cause: Cause;
  /** Keeps apart observations that have the same cause and are different faults. */
  subject?: string;
  severity: Severity;
  /** Our own words only. Captured text goes into `evidence`. */
  detail: string;
  /** How much larger the fault made the context. It is negative for a loss. */
  byteDelta: number;
  evidence: Evidence;
  /** An earlier step that had the fault already, where only this one shows that it is a fault. */
  beganAt?: number;
  /** How often the step shows it, if more than once. */
  count?: number;
  /** For severity `info`: a sentence that says why it did no harm. */
  harmlessBecause?: string;
  /** The `causeKey` of the observation in the same step that this one follows from. */
  causedBy?: string;
  /** It did no harm if a later step lists this key in its `succeeded`. */
  retryKey?: string;
  /** It is withdrawn if a later step has this tagged text (a number), or this recorded tool call's result (an id). */
  withdrawnBy?: number | string;
  /** It is withdrawn if a later step goes on from the step with this index. */
  unlessContinued?: number;
  /** Its severity if a later call of the same conversation was answered. */
  ifRecovered?: Severity;
  /** Its severity if a later call had the model finish this reply. */
  ifFinished?: Severity;
  rebilled?: Rebilled;
}

/** Observations with the same key are one fault. */
export function causeKey({ cause, subject, evidence }: Observation): string {
  const { type, separateBy } = traitsOf(cause);
  return JSON.stringify([type, cause, subject, separateBy && evidence[separateBy]]);
}

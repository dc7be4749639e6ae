// The error of a failed model call, stored in the history as though the model had said it.
import type { Arrival } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import type { Debris } from "./debris.ts";

const OPENS_AS_ERROR = /^\W{0,6}(?:[\w.]{0,40} ?Error(?: code)?|An error occurred)\W{0,2}:/i;
const NAMES_FAILED_CALL = /\b(4\d\d|5[02]\d)\b|rate.?limit|overloaded|timed out|connection error|fetch failed/i;

export function savedError({ block }: Arrival): Debris | undefined {
  if (!isAssistant(block) || !OPENS_AS_ERROR.test(block.text) || !NAMES_FAILED_CALL.test(block.text)) return undefined;
  const predicate = "is the error of a failed call, which the model is given as its own words";
  return { cause: "error_as_reply", severity: "low", predicate, at: 0 };
}

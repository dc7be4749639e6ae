// What an alert can be told to watch for, and the arithmetic of those rules.
import { sha256 } from "../../text.ts";
import { DAY_MS } from "../../time.ts";
import { HOUR_MS } from "../facts/facts.ts";

export const RULE_TYPES = ["new_problem", "regression", "rate_jump", "spend"] as const;
export type RuleType = (typeof RULE_TYPES)[number];

export const ALERT_SEVERITIES = ["high", "medium", "low"] as const;

/** Each of these passes over a problem that is less grave than `min_severity`. */
export interface ProblemRule {
  type: "new_problem" | "regression";
  min_severity: (typeof ALERT_SEVERITIES)[number];
}

export interface RateRule extends Omit<ProblemRule, "type"> {
  type: "rate_jump";
  factor: number;
  min_traces: number;
}

export const SPEND_PERIODS = { hour: HOUR_MS, day: DAY_MS };

export interface SpendRule {
  type: "spend";
  limit_usd: number;
  period: keyof typeof SPEND_PERIODS;
  /** With a key, the limit is for each of its values. */
  metadata_key?: string;
  /** With this too, for only one of them. */
  value_hash?: string;
}

export type Rule = ProblemRule | RateRule | SpendRule;

/** Only a step that began this recently can set off an alert. */
export const RECENT_MS = HOUR_MS;

/** Stands for a metadata value, which is captured text. The alert's secret keeps a receiver from trying out guesses. */
export const valueHashOf = (secret: string, term: string): string => sha256(`${secret} ${term}`).slice(0, 16);

/** How many of an agent's traces show a problem. */
export interface Rate {
  affected: number;
  total: number;
}

/** Fewer traces than this say too little about what is usual. */
const LEAST_BASELINE = 20;
/** A count varies by about its square root. A rise of this many of those is rarely chance, however often one looks. */
const DEVIATIONS = 4;

export function hasJumped(recent: Rate, before: Rate, { factor, min_traces: least }: RateRule): boolean {
  if (before.total < LEAST_BASELINE || recent.affected < least) return false;
  // None in the baseline shows only that the rate was below about one in that many.
  const expected = (recent.total * Math.max(1, before.affected)) / before.total;
  const share = Math.min(1, expected / recent.total);
  const deviation = Math.sqrt(expected * (1 - share));
  return recent.affected >= factor * expected && recent.affected >= expected + DEVIATIONS * deviation;
}

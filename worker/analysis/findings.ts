import { characterStart, excerpt } from "../text.ts";
import type { CutStrategy } from "./cuts.ts";
import { commonPrefix } from "./similarity.ts";

export const FINDING_TYPES = ["truncation", "tool_result_mismatch", "dropped_message", "budget_overflow"] as const;
export type FindingType = (typeof FINDING_TYPES)[number];

/** The gravest first. */
export const SEVERITIES = ["high", "medium", "low", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

export const graver = (a: Severity, b: Severity): Severity => (SEVERITIES.indexOf(a) <= SEVERITIES.indexOf(b) ? a : b);

export const severityOfLoss = (fraction: number): Severity =>
  fraction >= 0.5 ? "high" : fraction >= 0.15 ? "medium" : "low";

export const REMEDIES = {
  cut_on_entry:
    "Raise the limit that cuts this tool's output, or have the tool page or filter it and say so in its result.",
  cut_later:
    "If the model still needs this content, exempt it from trimming or give the model a way to fetch it again.",
  swapped: "Match each result to its call by id, not by position or order of completion, and check any result cache.",
  altered: "Check the code between the tool's return and the message that carries it, and any result cache.",
  lost_instructions: "Send the system prompt with every call, and keep it out of the history that is trimmed.",
  lost_history:
    "Keep the task and other lasting facts out of the history that is trimmed, or summarise what is dropped.",
  compacted: "Check that the summary keeps the task, its constraints and the facts that later steps need.",
  output_limit: "Raise the output token limit, ask for a shorter answer, or continue the reply in another call.",
  input_limit: "Trim or summarise the context before the call, or use a model with a larger context window.",
} as const;
export type Cause = keyof typeof REMEDIES;

/** Where a fault is and how large. `tool`, `before` and `after` are captured text. */
export interface Evidence {
  /** In the step's request. For content that is gone, in the request of `compared_with_step`. */
  path?: string;
  compared_with_step?: number;
  tool?: string;
  /** The id of the recorded tool call. */
  tool_call?: string;
  strategy?: CutStrategy;
  /** The first character that differs. */
  offset?: number;
  bytes_before?: number;
  bytes_after?: number;
  /** An estimate of the tokens that the fault concerns. */
  tokens?: number;
  messages?: number;
  before?: string;
  after?: string;
}

/** One step's sight of a fault. */
export interface Observation {
  type: FindingType;
  cause: Cause;
  severity: Severity;
  /** Our own words only. */
  detail: string;
  byteDelta: number;
  evidence: Evidence;
  /** How often the step shows it, if more than once. */
  count?: number;
}

/** Observations with the same key have one cause. */
export const causeKey = ({ type, cause, evidence }: Observation): string =>
  JSON.stringify([type, cause, cause === "cut_on_entry" || cause === "altered" ? evidence.tool : null]);

export const SNIPPET_LENGTH = 120;
const LEAD_IN = 30;

/** Both texts around the place where they part. */
export function contrast(before: string, after: string): Pick<Evidence, "offset" | "before" | "after"> {
  const offset = characterStart(before, commonPrefix(before, after));
  const around = (text: string): string => excerpt(text, offset - LEAD_IN, SNIPPET_LENGTH);
  return { offset, before: around(before), after: around(after) };
}

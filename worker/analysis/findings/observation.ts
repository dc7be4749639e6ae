import { characterStart, excerpt } from "../../text.ts";
import type { CutStrategy } from "../text/cuts.ts";
import { commonPrefix } from "../text/similarity.ts";

export const FINDING_TYPES = [
  "truncation",
  "tool_result_mismatch",
  "dropped_message",
  "orphaned_tool_call",
  "budget_overflow",
  "cache_break",
  "tagged_eviction",
  "model_error",
  "tool_error",
  "repeated_tool_call",
  "context_pressure",
  "dead_tool_schema",
] as const;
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
  result_not_sent: "Append every call and its result to the history that the next request is built from.",
  compacted: "Check that the summary keeps the task, its constraints and the facts that later steps need.",
  output_limit: "Raise the output token limit, ask for a shorter answer, or continue the reply in another call.",
  input_limit: "Trim or summarise the context before the call, or use a model with a larger context window.",
  nearly_full:
    "Summarise or drop old tool results before the window fills. get_token_accounting shows what is largest.",
  unanswered_call: "Send a result for every call, an error included, and trim a call and its result together.",
  unasked_result: "Keep the message that made the call, with the same id, and trim a call and its result together.",
  evicted: "Exempt this content from trimming, or put it back into each request.",
  model_changed: "Keep one model for a conversation, and give work for another to a sub-agent with a short context.",
  tool_order: "Sort the tools, so that every call lists them in the same order.",
  tools_changed: "Send the same tool schemas in every call, and narrow the choice with tool_choice.",
  system_changed: "Move what changes, such as the time, from the system prompt into the newest message.",
  setting_changed: "Keep this parameter the same through a conversation.",
  history_changed: "Only append to the history, or rewrite it rarely and in large steps.",
  rate_limited: "Retry with backoff, honouring Retry-After, and check the account's quota.",
  provider_fault: "Retry with backoff, or fall back to another model.",
  rejected: "Correct what the provider's message names. Sending the same request again will not help.",
  connection_lost: "Retry the call, and check the timeouts of the client, the host and any proxy.",
  aborted: "If nobody meant to stop it, raise the client's timeout.",
  refused: "Read the request for what set the refusal off, and handle a refusal in the agent.",
  tool_failed: "Fix the tool or its arguments, and give the model an error that says what to do next.",
  loop: "Make the result say what to do next, and stop the agent when a call repeats with the same result.",
  never_called: "If other runs do not call them either, remove them or load them on demand.",
} as const;
export type Cause = keyof typeof REMEDIES;

/** Where a fault is and how large. `tool`, `tools`, `before` and `after` are captured text. */
export interface Evidence {
  /** In the step's request. For content that is gone, in the request of `compared_with_step`. */
  path?: string;
  compared_with_step?: number;
  tool?: string;
  tools?: string[];
  tag?: string;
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
  /** Keeps apart what has one cause and is another fault. */
  subject?: string;
  severity: Severity;
  /** Our own words only. */
  detail: string;
  byteDelta: number;
  evidence: Evidence;
  /** How often the step shows it, if more than once. */
  count?: number;
  /** Why it did no harm, for severity `info`. */
  excuse?: string;
  /** The key of the same step's observation that it follows from. */
  causedBy?: string;
  /** It did no harm if a later step has this among what `succeeded`. */
  retryKey?: string;
  /** It is void if a later step has this tagged text, or the result of this recorded tool call. */
  returns?: number | string;
  rebilled?: [tokens: number, dollars: number | null];
}

const BY_TOOL: Cause[] = ["cut_on_entry", "altered", "tool_failed"];

/** Observations with the same key have one cause. */
export const causeKey = ({ type, cause, subject, evidence }: Observation): string =>
  JSON.stringify([type, cause, subject, BY_TOOL.includes(cause) ? evidence.tool : evidence.tag]);

export const SNIPPET_LENGTH = 120;
const LEAD_IN = 30;

/** Both texts around the first place where they part, from `fromBefore` and `fromAfter` on. */
export function contrast(
  before: string,
  after: string,
  fromBefore = 0,
  fromAfter = 0,
): Pick<Evidence, "offset" | "before" | "after"> {
  const same = commonPrefix(before, after, fromBefore, fromAfter);
  const offset = characterStart(after, fromAfter + same);
  const around = (text: string, at: number): string => excerpt(text, at - LEAD_IN, SNIPPET_LENGTH);
  return { offset, before: around(before, offset + fromBefore - fromAfter), after: around(after, offset) };
}

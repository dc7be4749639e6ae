// What analysis keeps of a step: enough to list it, count it and find what continues it, without its content.
import type { Outcome } from "../../../sdk/src/core/wire.ts";
import type { FormatName, Reply, Role, Usage } from "../../formats/types.ts";
import type { CacheVerdict } from "../cache/verdict.ts";
import type { Failures } from "../tools/tool-failures.ts";
import type { Observation } from "../findings/observation.ts";
import type { Losses } from "../quality/losses.ts";
import type { Price } from "../tokens/pricing.ts";

/**
 * How a step stands to its parent. `held` continues it through history that the provider holds, `branch` shares its
 * start and goes another way, and `sibling` shares only its instructions.
 */
export const RELATIONS = ["continuation", "held", "retry", "branch", "sibling"] as const;
export type Relation = (typeof RELATIONS)[number];

export const STEP_STATES = ["ok", "error", "aborted", "failed", "no_response"] as const;
export type StepState = (typeof STEP_STATES)[number];

/** Estimated input tokens of the blocks that have one role, label and tool. */
export type Share = [role: Role, label: string, tool: string | null, tokens: number];

export const LINK_VERDICTS = ["same", "cut", "different", "not_compared"] as const;

/** A recorded tool call, and the block in which its result reached the model. */
export interface Link {
  record: string;
  tool: string;
  block: number;
  verdict: (typeof LINK_VERDICTS)[number];
  /** Set if the block is a message and not a tool result. */
  inMessage?: true;
}

export interface StepSummary extends Price {
  id: string;
  at: number;
  endedAt?: number;
  /** Of the request, in bytes. */
  size: number;
  agent?: string;
  mark?: string;
  provider?: string;
  model?: string;
  format?: FormatName;
  /** Why the request has no blocks. */
  unparsed?: string;
  /** The packs that its analysis needed, and that failed their checks. */
  lacks?: number[];
  redacted?: true;

  state: StepState;
  status?: number;
  stopReason?: string;
  streamed?: boolean;
  usage: Usage;
  shares: Share[];
  /** Media blocks whose tokens could not be estimated. */
  unmeasured?: number;
  messages: [Role, count: number][];
  /** Whether the provider added history that the request does not show. */
  hasHeldContext?: boolean;

  userText?: string;
  replyText?: string;
  called?: string[];
  /** The start of its first call's arguments. */
  calledWith?: string;

  lastKey?: string;
  replyKeys?: string[];
  /** The ids by which a later request can name this step's history: its reply's, and its conversation's. */
  heldAs?: string[];
  /** The ids of its reply's calls, if a later request may answer them without repeating them. */
  callIds?: string[];
  /** The parent's index. A late step renumbers only steps after it, and those are analysed again. */
  parent?: number;
  relation?: Relation;
  /** Set if records are missing between the parent and this step. */
  afterGap?: true;
  /** The tool result blocks that the parent did not have. */
  results?: number[];
  links?: Link[];
  /** Set if it has system text that its parent lacked. */
  newInstructions?: true;
  /** The tagged texts that the model saw. */
  tags?: number[];
  /** The latest turns of tool use. */
  turns?: string[];
  /** What went well here, and may have failed before: the call itself, and tools. */
  succeeded?: string[];
  cache?: CacheVerdict;
  losses?: Losses;
  observations?: Observation[];
  /** Of the whole trace. Only the last step's are current. */
  toolFailures?: Failures[];
  unseenResults?: number;
}

export interface Ending {
  status?: number;
  outcome?: Outcome;
  error?: string;
}

export function stateOf(ending: Ending | undefined, reply: Reply | undefined): StepState {
  if (!ending) return "no_response";
  if ((ending.status ?? 0) >= 400 || reply?.error) return "error";
  // Clients stop reading at a stream's last event, which looks like an abort.
  if (reply?.finished) return "ok";
  if (ending.outcome === "aborted") return "aborted";
  if (ending.outcome === "failed" || ending.error !== undefined || (reply?.streamed && reply.format)) return "failed";
  return reply || ending.outcome ? "ok" : "no_response";
}

export const hasFailed = ({ state }: Pick<StepSummary, "state">): boolean => state === "error" || state === "failed";

/** The estimated tokens of the blocks that could be estimated. */
export const estimatedInput = ({ shares }: StepSummary): number => shares.reduce((sum, share) => sum + share[3], 0);

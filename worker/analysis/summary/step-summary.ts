// What analysis keeps of a step: enough to list it, count it and find what continues it, without its content.
import type { FormatName, Role, Usage } from "../../formats/types.ts";
import type { CacheVerdict } from "../cache/types.ts";
import type { Observation } from "../findings/observation.ts";
import type { Relation } from "../lineage/relation.ts";
import type { Losses } from "../quality/loss-record.ts";
import type { Price } from "../tokens/pricing.ts";
import type { StepState } from "./step-state.ts";

/** Estimated input tokens of the blocks that have one role, label and tool. */
export interface Share {
  role: Role;
  label: string;
  tool: string | null;
  tokens: number;
}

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
  damagedPacks?: number[];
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
}

/** The estimated tokens of the blocks that could be estimated. */
export const estimatedInput = ({ shares }: StepSummary): number => shares.reduce((sum, share) => sum + share.tokens, 0);

/** For the id of each recorded tool call whose result reached the model: the first step that held it. */
export function firstDeliveries(summaries: StepSummary[]): Map<string, number> {
  const steps = new Map<string, number>();
  for (const [index, { links = [] }] of summaries.entries()) {
    for (const { record } of links) if (!steps.has(record)) steps.set(record, index);
  }
  return steps;
}

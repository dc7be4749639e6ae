import type { Refusal } from "../../formats/rules/refusal.ts";
import type { Reply } from "../../formats/types.ts";
import type { Account } from "../account/account.ts";
import type { Arrival } from "../account/arrivals.ts";
import type { ReplyAccount } from "../account/reply.ts";
import type { Context, ContextBlock } from "../context/context.ts";
import { Tags } from "../context/tags.ts";
import type { LostTask } from "../harm/follow-task.ts";
import { History } from "../lineage/history.ts";
import type { Parent } from "../lineage/parent.ts";
import type { Ending } from "../summary/step-state.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Join, ToolRecord } from "../tools/tool-join.ts";
import type { Observation } from "./observation.ts";

/** All that is known of a step when its faults are looked for. */
export interface StepFacts {
  summary: StepSummary;
  /** What the model saw. Undefined if the request could not be read. */
  context: Context | undefined;
  /** The request as it was sent. It differs from `context` where the provider fills in or leaves out blocks. */
  sent: Context | undefined;
  ending: Ending | undefined;
  reply: Reply | undefined;
  replyBlocks: ContextBlock[];
  /** Set if the provider refused the request as invalid. */
  refusal: Refusal | undefined;
  /** The sender says that this agent's calls are one conversation. */
  keepsHistory: boolean;
  parent: Parent | undefined;
  account: Account;
  /** The blocks that this step is the first to hold. */
  arrivals: Arrival[];
  /** Set if the parent told the model its task, and this step does not. */
  lostTask: LostTask | undefined;
  /** Whether steps between the parent and this one may be missing, so that a difference proves nothing. */
  afterGap: boolean;
  /** The indexes of the tool results that answer the latest turn, and that the parent did not have. */
  newResults: number[];
  /** The recorded tool calls around this step, and the blocks that hold their results. */
  records: ToolRecord[];
  joins: Join[];
  history: History;
  tags: Tags;
}

/** The facts of a step whose request was expected to hold its parent's reply. */
export interface Replay extends StepFacts {
  context: Context;
  parent: Parent;
  replayed: ReplyAccount;
}

export function replayOf(facts: StepFacts): Replay | undefined {
  const { context, parent, account } = facts;
  return context && parent && account.reply && { ...facts, context, parent, replayed: account.reply };
}

export type Detector = (facts: StepFacts) => Observation[];

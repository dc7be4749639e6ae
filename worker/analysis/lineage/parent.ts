import type { Context, ContextBlock } from "../context/context.ts";
import type { Alignment } from "../diff/align.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Relation } from "./relation.ts";

export interface EarlierStep {
  index: number;
  summary: StepSummary;
  /** Its effective context. */
  context: Context;
}

/** A summary that stands in for history. */
export interface Compaction {
  /** The block of the later request that holds it. */
  summary: ContextBlock;
  /** The step whose reply it is, if that call was captured. */
  writtenAt?: number;
}

/** The earlier step that a step is compared with. Only against that step does missing content mean anything. */
export interface Parent extends EarlierStep {
  /** How the later step stands to this one. */
  relation: Relation;
  /** This step's blocks, lined up with the later step's. */
  alignment: Alignment;
  /** Set if the later step has a summary in place of this one's history. */
  compaction?: Compaction;
  /** Set if the later step should go on from this one, and has none of its turns. */
  isForgotten?: true;
}

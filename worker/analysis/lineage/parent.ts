import type { Context } from "../context/context.ts";
import type { Alignment } from "../diff/align.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Relation } from "./relation.ts";

export interface EarlierStep {
  index: number;
  summary: StepSummary;
  context: Context;
}

/** The earlier step that a step is compared with. Only against that step does missing content mean anything. */
export interface Parent extends EarlierStep {
  /** How the later step stands to this one. */
  relation: Relation;
  /** This step's blocks, lined up with the later step's. */
  alignment: Alignment;
  /** Whether the later step has a summary in place of this one's history. */
  compacted: boolean;
}

import type { Reply } from "../../formats/types.ts";
import type { Context } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import type { History } from "../lineage/history.ts";
import type { Parent } from "../lineage/parent.ts";
import type { Ending } from "../summary/step-state.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Join, ToolRecord } from "../tools/tool-join.ts";
import type { Observation } from "./observation.ts";

/** All that is known of a step when its faults are looked for. */
export interface StepFacts {
  summary: StepSummary;
  context: Context | undefined;
  ending: Ending | undefined;
  reply: Reply | undefined;
  parent: Parent | undefined;
  /** Whether steps between the parent and this one may be missing, so that a difference proves nothing. */
  afterGap: boolean;
  /** The blocks that the parent did not have, and of those the results that answer the latest turn. */
  entering: number[];
  newResults: number[];
  records: ToolRecord[];
  joins: Join[];
  history: History;
  tags: Tags;
}

export type Detector = (facts: StepFacts) => Observation[];

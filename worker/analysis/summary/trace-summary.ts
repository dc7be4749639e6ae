// What analysis keeps of a trace as a whole, beside the summaries of its steps.
import type { Observation } from "../findings/observation.ts";
import type { StepSummary } from "./step-summary.ts";

/** A fault that only the whole trace can show, with the steps at which a reader should look for it. */
export interface TraceObservation extends Observation {
  steps: number[];
}

/** It is worked out anew each time that analysis reaches the trace's last step, and says nothing of the trace until then. */
export interface TraceSummary {
  observations?: TraceObservation[];
  /** How many recorded tool results are in no request, though a model call followed them. */
  undeliveredResults?: number;
  /** How many more may be in a request that was lost, or that could not be read. */
  unfollowedResults?: number;
  /** The tools that have recorded calls, none of whose results was found in a request. */
  unlinkedTools?: string[];
  /** When the last period ended in which the sender lost records. */
  lastGapEnd?: number;
  /** The packs that were needed to work this out, and that failed their checks. */
  damagedPacks?: number[];
  /** The last pack with a tag or an untimed tool call that the summaries take into account. Those in later packs are late. */
  lastUntimedPack?: number;
}

/** All that analysis says of a trace. Findings, totals and scores are folded from it. */
export interface TraceAnalysis {
  /** By step index. */
  summaries: StepSummary[];
  traceSummary: TraceSummary;
}

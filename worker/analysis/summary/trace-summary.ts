// What analysis keeps of a trace as a whole, beside the summaries of its steps.
import type { Observation } from "../findings/observation.ts";
import type { StepSummary } from "./step-summary.ts";

/** A fault that only the whole trace can show, with the steps at which a reader should look for it. */
export interface TraceObservation extends Observation {
  steps: number[];
}

/** It is worked out anew each time that analysis reaches the trace's last step, and is empty until then. */
export interface TraceSummary {
  observations?: TraceObservation[];
  /** How many recorded tool results are in no request, though a model call followed them. */
  undeliveredResults?: number;
  /** The packs that were needed to work this out, and that failed their checks. */
  damagedPacks?: number[];
}

/** All that analysis says of a trace. Findings, totals and scores are folded from it. */
export interface TraceAnalysis {
  /** By step index. */
  summaries: StepSummary[];
  traceSummary: TraceSummary;
}

// The results of the service's queries, as their own schemas describe them.
import type * as z from "zod";
import { Phrase } from "../../worker/phrase.ts";
import type { analyzePromptCacheQuery } from "../../worker/queries/cost/analyze-prompt-cache.ts";
import type { getTokenAccountingQuery } from "../../worker/queries/cost/get-token-accounting.ts";
import type { checkTraceQuery } from "../../worker/queries/findings/check-trace.ts";
import type { explainTraceQuery } from "../../worker/queries/findings/explain-trace.ts";
import type { assessContextQuery } from "../../worker/queries/quality/assess-context.ts";
import type { getFleetHealthQuery } from "../../worker/queries/quality/get-fleet-health.ts";
import type { planEvictionQuery } from "../../worker/queries/quality/plan-eviction.ts";
import type { searchContextQuery } from "../../worker/queries/search/search-context.ts";
import type { diffTracesQuery } from "../../worker/queries/snapshots/diff-traces.ts";
import type { normalizeTraceQuery } from "../../worker/queries/snapshots/normalize-trace.ts";
import type { diffStepContextsQuery } from "../../worker/queries/steps/diff-step-contexts.ts";
import type { getStepContextQuery } from "../../worker/queries/steps/get-step-context.ts";
import type { getTraceQuery } from "../../worker/queries/traces/get-trace.ts";
import type { listTracesQuery } from "../../worker/queries/traces/list-traces.ts";

/** In JSON, a phrase is a string. */
type AsJson<Value> = Value extends Phrase
  ? string
  : Value extends object
    ? { [Key in keyof Value]: AsJson<Value[Key]> }
    : Value;

type ResultOf<Query extends { output: z.ZodType }> = AsJson<z.output<Query["output"]>>;

export type Assessment = ResultOf<typeof assessContextQuery>;
export type CacheReport = ResultOf<typeof analyzePromptCacheQuery>;
export type CheckReport = ResultOf<typeof checkTraceQuery>;
export type EvictionPlan = ResultOf<typeof planEvictionQuery>;
export type Explanation = ResultOf<typeof explainTraceQuery>;
export type FleetHealth = ResultOf<typeof getFleetHealthQuery>;
export type NormalizedTrace = ResultOf<typeof normalizeTraceQuery>;
export type SearchResult = ResultOf<typeof searchContextQuery>;
export type StepContext = ResultOf<typeof getStepContextQuery>;
export type StepDiff = ResultOf<typeof diffStepContextsQuery>;
export type TokenAccounting = ResultOf<typeof getTokenAccountingQuery>;
export type Trace = ResultOf<typeof getTraceQuery>;
export type TraceDiff = ResultOf<typeof diffTracesQuery>;
export type TraceList = ResultOf<typeof listTracesQuery>;

/** What every result can have. */
export interface Page {
  notes?: string[];
  analysis?: "pending";
  truncated?: boolean;
  next_cursor?: string | null;
  continuation_cursor?: string | null;
  viewer_url?: string;
}

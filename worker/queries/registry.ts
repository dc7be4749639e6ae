import { analyzePromptCacheQuery } from "./cost/analyze-prompt-cache.ts";
import { explainTraceQuery } from "./findings/explain-trace.ts";
import { searchContextQuery } from "./search/search-context.ts";
import { checkTraceQuery } from "./findings/check-trace.ts";
import { diffTracesQuery } from "./snapshots/diff-traces.ts";
import { normalizeTraceQuery } from "./snapshots/normalize-trace.ts";
import { validateSnapshotQuery } from "./snapshots/validate-snapshot.ts";
import { assessContextQuery } from "./quality/assess-context.ts";
import { getFleetHealthQuery } from "./quality/get-fleet-health.ts";
import { planEvictionQuery } from "./quality/plan-eviction.ts";
import { diffStepContextsQuery } from "./steps/diff-step-contexts.ts";
import { findContextAnomaliesQuery } from "./findings/find-context-anomalies.ts";
import { getStepContextQuery } from "./steps/get-step-context.ts";
import { getTokenAccountingQuery } from "./cost/get-token-accounting.ts";
import { getTraceQuery } from "./traces/get-trace.ts";
import { listTracesQuery } from "./traces/list-traces.ts";
import { readBlockQuery } from "./steps/read-block.ts";
import type { Query } from "./support/query.ts";

export const QUERIES: Query[] = [
  listTracesQuery,
  explainTraceQuery,
  getTraceQuery,
  findContextAnomaliesQuery,
  getStepContextQuery,
  readBlockQuery,
  diffStepContextsQuery,
  searchContextQuery,
  getTokenAccountingQuery,
  analyzePromptCacheQuery,
  diffTracesQuery,
  normalizeTraceQuery,
  validateSnapshotQuery,
  checkTraceQuery,
  assessContextQuery,
  planEvictionQuery,
  getFleetHealthQuery,
];

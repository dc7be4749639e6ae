import { analyzePromptCacheQuery } from "./analyze-prompt-cache.ts";
import { explainTraceQuery } from "./explain-trace.ts";
import { searchContextQuery } from "./search-context.ts";
import { checkTraceQuery } from "./check-trace.ts";
import { diffTracesQuery } from "./snapshots/diff-traces.ts";
import { normalizeTraceQuery } from "./snapshots/normalize-trace.ts";
import { validateSnapshotQuery } from "./snapshots/validate-snapshot.ts";
import { assessContextQuery } from "./quality/assess-context.ts";
import { getFleetHealthQuery } from "./quality/get-fleet-health.ts";
import { planEvictionQuery } from "./quality/plan-eviction.ts";
import { diffStepContextsQuery } from "./diff-step-contexts.ts";
import { findContextAnomaliesQuery } from "./find-context-anomalies.ts";
import { getStepContextQuery } from "./get-step-context.ts";
import { getTokenAccountingQuery } from "./get-token-accounting.ts";
import { getTraceQuery } from "./get-trace.ts";
import { listTracesQuery } from "./list-traces.ts";
import { readBlockQuery } from "./read-block.ts";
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

import type { McpTool } from "../tool.ts";
import { analyzePromptCache } from "./analyze-prompt-cache.ts";
import { explainTrace } from "./explain-trace.ts";
import { searchContext } from "./search-context.ts";
import { diffTraces } from "./diff-traces.ts";
import { normalizeTrace } from "./normalize-trace.ts";
import { validateSnapshot } from "./validate-snapshot.ts";
import { assessContext } from "./assess-context.ts";
import { getFleetHealth } from "./get-fleet-health.ts";
import { planEviction } from "./plan-eviction.ts";
import { diffStepContexts } from "./diff-step-contexts.ts";
import { findContextAnomalies } from "./find-context-anomalies.ts";
import { getStepContext } from "./get-step-context.ts";
import { getTokenAccounting } from "./get-token-accounting.ts";
import { getTrace } from "./get-trace.ts";
import { listTraces } from "./list-traces.ts";
import { readBlock } from "./read-block.ts";

export const TOOLS: McpTool[] = [
  listTraces,
  explainTrace,
  getTrace,
  findContextAnomalies,
  getStepContext,
  readBlock,
  diffStepContexts,
  searchContext,
  getTokenAccounting,
  analyzePromptCache,
  diffTraces,
  normalizeTrace,
  validateSnapshot,
  assessContext,
  planEviction,
  getFleetHealth,
];

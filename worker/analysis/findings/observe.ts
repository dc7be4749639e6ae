// Runs every detector on a step.
import { attachCauses } from "./consequences.ts";
import { alteredReply } from "./detectors/altered-reply.ts";
import { announcedCuts } from "./detectors/announced-cuts.ts";
import { cacheBreaks } from "./detectors/cache.ts";
import { lostAnswer, staleInstructions } from "./detectors/delegation.ts";
import { insertedTurns, outOfOrder, overwrittenTurn } from "./detectors/disorder.ts";
import { doubleRuns } from "./detectors/double-runs.ts";
import { doubledTools } from "./detectors/doubled-tools.ts";
import { doubledContent } from "./detectors/doubles.ts";
import { editedHistory } from "./detectors/edited-history.ts";
import { emptiedSchemas } from "./detectors/emptied-schemas.ts";
import { emptyReplies } from "./detectors/empty-replies.ts";
import { flaggedResults, modelErrors } from "./detectors/errors.ts";
import { taggedEvictions } from "./detectors/evictions.ts";
import { invalidRequest } from "./detectors/invalid-request.ts";
import { stillForced } from "./detectors/forced-calls.ts";
import { laggingHistory } from "./detectors/lagging-history.ts";
import { laterCuts } from "./detectors/later-cuts.ts";
import { leakedTokens } from "./detectors/leaked-tokens.ts";
import { repeatedCalls } from "./detectors/loops.ts";
import { clearedByProvider, lostHistory, truncatedByProvider } from "./detectors/lost-history.ts";
import { lostInstructions } from "./detectors/lost-instructions.ts";
import { lostParts } from "./detectors/lost-parts.ts";
import { malformedContent } from "./detectors/malformed-content.ts";
import { orphanedCalls } from "./detectors/orphans.ts";
import { replayedReply } from "./detectors/replayed-reply.ts";
import { unsentRetrieval } from "./detectors/retrieval.ts";
import { frozenHistory, unaskedCall } from "./detectors/stalled-chat.ts";
import { contextPressure, tokenLimits } from "./detectors/token-limits.ts";
import { overwrittenResults, toolResultFaults, unsentResults } from "./detectors/tool-results.ts";
import { uncountedInput } from "./detectors/uncounted-input.ts";
import { unmarkedHistory } from "./detectors/unmarked-history.ts";
import { causeKey, type Observation } from "./observation.ts";
import { isAtLeast } from "./severity.ts";
import type { Detector, StepFacts } from "./step-facts.ts";

const DETECTORS: Detector[] = [
  // Between a tool and the request.
  toolResultFaults,
  unsentResults,
  unsentRetrieval,
  lostParts,
  lostAnswer,
  doubleRuns,
  // In the blocks that are new.
  announcedCuts,
  malformedContent,
  emptiedSchemas,
  // Between the parent step and the request.
  lostInstructions,
  staleInstructions,
  lostHistory,
  laterCuts,
  overwrittenResults,
  replayedReply,
  alteredReply,
  editedHistory,
  unaskedCall,
  frozenHistory,
  laggingHistory,
  outOfOrder,
  insertedTurns,
  overwrittenTurn,
  doubledContent,
  doubledTools,
  orphanedCalls,
  taggedEvictions,
  // In the call and its reply.
  clearedByProvider,
  truncatedByProvider,
  tokenLimits,
  invalidRequest,
  uncountedInput,
  modelErrors,
  emptyReplies,
  leakedTokens,
  flaggedResults,
  stillForced,
  repeatedCalls,
  contextPressure,
  cacheBreaks,
  unmarkedHistory,
];

/** A step's summary stays small whatever its request holds. */
const MAX_OBSERVATIONS = 64;

/** One observation for each cause: the first of its gravest. Those that can be withdrawn singly stay apart. */
function merge(observations: Observation[]): Observation[] {
  const groups = Map.groupBy(observations, (each) => causeKey(each) + each.withdrawnBy);
  return [...groups.values()].slice(0, MAX_OBSERVATIONS).map((group) => {
    const gravest = group.reduce((worst, each) => (isAtLeast(worst.severity, each.severity) ? worst : each));
    return { ...gravest, count: group.length > 1 ? group.length : undefined };
  });
}

export const observe = (facts: StepFacts): Observation[] =>
  attachCauses(merge(DETECTORS.flatMap((detect) => detect(facts))), facts);

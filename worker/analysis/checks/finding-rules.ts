// Rules on what analysis found.
import { plural } from "../../text.ts";
import { describeChange } from "../cache/wording.ts";
import { type FindingType, traitsOf } from "../findings/catalogue.ts";
import { detailOf, type Finding, firstStepOf } from "../findings/finding.ts";
import { isAtLeast, isHarmful, type Severity } from "../findings/severity.ts";
import { advancesConversation } from "../lineage/relation.ts";
import { sideCallsOf } from "../lineage/side-calls.ts";
import { offersTools } from "../tools/dead-tools.ts";
import { type CheckedTrace, NO_STEP_CONTINUES, type RuleOutcome } from "./rule.ts";

const unparsedSteps = ({ steps }: CheckedTrace): string[] =>
  steps.flatMap(({ index, unparsed }) => (unparsed ? [`Step ${index} was not analysed, because ${unparsed}.`] : []));

const unansweredSteps = ({ steps }: CheckedTrace): string[] =>
  steps.filter(({ state }) => state === "no_response").map(({ index }) => `Step ${index} has no response.`);

function forbid(trace: CheckedTrace, isForbidden: (finding: Finding) => boolean, passed: string): RuleOutcome {
  return {
    violations: trace.findings
      .filter(isForbidden)
      .map((finding) => `Step ${firstStepOf(finding)}, ${finding.type} (${finding.severity}): ${detailOf(finding)}`),
    unmeasured: [...unparsedSteps(trace), ...unansweredSteps(trace)],
    passed,
  };
}

export function stablePrefix(trace: CheckedTrace): RuleOutcome {
  const sideCalls = sideCallsOf(trace.summaries);
  const judged = trace.steps.filter(({ cache, index }) => cache && !sideCalls.has(index));
  return {
    violations: judged.flatMap(({ index, cache }) =>
      (cache?.changes ?? []).map((change) => `Step ${index}: ${describeChange(change)}, at ${change.path}.`),
    ),
    unmeasured: unparsedSteps(trace),
    vacuousBecause: judged.length === 0 ? "no step shares a prefix with an earlier one" : undefined,
    passed: `The prefix held in ${plural(judged.length, "pair")} of steps.`,
  };
}

export function noDeadSchemas(trace: CheckedTrace): RuleOutcome {
  const outcome = forbid(trace, ({ type }) => type === "dead_tool_schema", "Every tool was called.");
  if (!trace.steps.some(offersTools)) return { ...outcome, vacuousBecause: "no tool was offered" };
  const isAnswered = trace.steps.some(({ replyKeys }) => replyKeys?.length);
  return isAnswered ? outcome : { ...outcome, unmeasured: [...outcome.unmeasured, "The model never answered."] };
}

export function noTaggedEviction(trace: CheckedTrace): RuleOutcome {
  const outcome = forbid(trace, ({ type }) => type === "tagged_eviction", "Tagged content stayed.");
  if (trace.summaries[0]?.damagedTags)
    return { ...outcome, unmeasured: [...outcome.unmeasured, "The stored content of a tag fails its checks."] };
  if (!trace.steps.some((step) => step.tags)) return { ...outcome, vacuousBecause: "no step holds tagged content" };
  return trace.steps.some(advancesConversation) ? outcome : { ...outcome, vacuousBecause: NO_STEP_CONTINUES };
}

export function noFindings(trace: CheckedTrace, types: FindingType[]): RuleOutcome {
  // Advice is always `info`, so a rule that names it could otherwise never fail.
  const counts = (finding: Finding): boolean => isHarmful(finding) || traitsOf(finding.cause).isAdvice === true;
  return forbid(
    trace,
    (finding) => types.includes(finding.type) && counts(finding),
    `No ${types.join(", ")} was found.`,
  );
}

export const noSeverity = (trace: CheckedTrace, least: Severity): RuleOutcome =>
  forbid(trace, ({ severity }) => isAtLeast(severity, least), `No finding is ${least} or graver.`);

// Folds what each step showed into findings, in the light of the steps that came after it.
import { formatNumber, plural } from "../../text.ts";
import { deadTools } from "../tools/dead-tools.ts";
import { causeKey, graver, type Observation } from "./observation.ts";
import type { StepSummary } from "../summary/step-summary.ts";

/** One cause, with the evidence of its first sighting. */
export interface Finding extends Observation {
  agent: string | undefined;
  count: number;
  /** The steps that show it, in order. */
  steps: number[];
  consequences: Finding[];
  /** A later sighting that is graver than the first. */
  worst?: Finding;
}

/** Only true if the step is part of the conversation that it was compared with. */
const isComparison = ({ type, cause }: Observation): boolean =>
  ["dropped_message", "cache_break", "tagged_eviction"].includes(type) || cause === "cut_later";

/**
 * Steps that nothing goes on from, while a later step goes on from their parent: side calls that took part of the
 * history along. The conversation itself lost nothing there. A last one is known by doing as the earlier ones did.
 */
export function detoursOf(summaries: StepSummary[]): Set<number> {
  const lastChild = new Map<number, number>();
  summaries.forEach(({ parent, relation }, index) => {
    if (parent !== undefined && relation !== "sibling") lastChild.set(parent, index);
  });
  const detours = new Set<number>();
  const habits = new Set<string>();
  summaries.forEach(({ parent, relation, agent, observations = [] }, index) => {
    if (lastChild.has(index) || relation !== "continuation") return;
    const next = lastChild.get(parent ?? -1) ?? index;
    const habit = JSON.stringify([agent, observations.filter(isComparison).map(({ cause }) => cause)]);
    if (!habits.has(habit) && !(next > index && summaries[next]!.relation === "continuation")) return;
    detours.add(index);
    if (observations.some(isComparison)) habits.add(habit);
  });
  return detours;
}

/** For each tagged text and each thing that can be retried, the last step of an agent that had it, or succeeded. */
function lastSightings(summaries: StepSummary[], detours: Set<number>): Map<unknown, number> {
  const last = new Map<unknown, number>();
  summaries.forEach(({ agent, tags = [], succeeded = [], links = [], relation }, index) => {
    const isOwnLine = !detours.has(index) && relation !== "sibling";
    for (const key of [...(isOwnLine ? tags : []), ...succeeded]) last.set(`${key} ${agent}`, index);
    for (const { record } of links) last.set(record, index);
  });
  return last;
}

function add(findings: Finding[], index: Map<string, Finding>, key: string, sighting: Finding): Finding {
  const finding = index.get(key);
  if (!finding) {
    findings.push(sighting);
    index.set(key, sighting);
    return sighting;
  }
  if (graver(finding.severity, sighting.severity) !== finding.severity)
    Object.assign(finding, { severity: sighting.severity, worst: sighting });
  finding.count += sighting.count;
  if (finding.steps.at(-1) !== sighting.steps[0]) finding.steps.push(...sighting.steps);
  const [a, b] = [finding.rebilled, sighting.rebilled];
  finding.rebilled = a && b ? [a[0] + b[0], (a[1] ?? b[1]) === null ? null : (a[1] ?? 0) + (b[1] ?? 0)] : (a ?? b);
  return finding;
}

function deadToolFindings(summaries: StepSummary[]): Finding[] {
  return [...Map.groupBy(deadTools(summaries), (tool) => tool.agent)].map(([agent, tools]) => {
    const tokens = tools.reduce((sum, tool) => sum + tool.tokens, 0);
    const steps = [...new Set(tools.flatMap((tool) => tool.steps))].sort((a, b) => a - b);
    return {
      type: "dead_tool_schema",
      cause: "never_called",
      severity: "info",
      detail: `${plural(tools.length, "tool")} offered in this run had no call, at about ${formatNumber(tokens)} tokens a request.`,
      byteDelta: 0,
      evidence: { tool: tools[0]!.name, tools: tools.slice(0, 20).map((tool) => tool.name), tokens },
      agent,
      count: tools.length,
      steps,
      consequences: [],
    };
  });
}

/** In the order of their first step, and those that are only `info` last. With `until`, as far as that step. */
export function findingsOf(summaries: StepSummary[], until = Infinity): Finding[] {
  const findings: Finding[] = [];
  const known = new Map<string, Finding>();
  const detours = detoursOf(summaries);
  const last = lastSightings(summaries, detours);

  summaries.slice(0, until + 1).forEach(({ agent, observations = [] }, step) => {
    const comesLater = (key: string | number | undefined): boolean =>
      (last.get(`${key} ${agent}`) ?? last.get(key) ?? -1) > step;
    const here = new Map<string | undefined, [key: string, Finding]>();
    for (const observation of observations.toSorted(
      (a, b) => Number(Boolean(a.causedBy)) - Number(Boolean(b.causedBy)),
    )) {
      if ((detours.has(step) && isComparison(observation)) || comesLater(observation.returns)) continue;
      const sighting: Finding = {
        ...observation,
        agent,
        count: observation.count ?? 1,
        steps: [step],
        consequences: [],
      };
      const isRetried = comesLater(observation.retryKey);
      if (isRetried) Object.assign(sighting, { severity: "info", excuse: "A retry succeeded." });
      const own = `${causeKey(observation)} ${isRetried} ${agent}`;
      const [causesKey, cause] = here.get(observation.causedBy) ?? [];
      if (cause) add(cause.consequences, known, `${causesKey} ${own}`, sighting);
      else here.set(causeKey(observation), [own, add(findings, known, own, sighting)]);
    }
  });

  const failures = (summaries.at(-1)?.toolFailures ?? []).map((each): Finding => ({
    ...each,
    agent: summaries[each.steps[0]!]?.agent,
    count: each.count ?? 1,
    consequences: [],
  }));
  return [...findings, ...failures, ...deadToolFindings(summaries)].sort(
    (a, b) => Number(a.severity === "info") - Number(b.severity === "info") || a.steps[0]! - b.steps[0]!,
  );
}

/** What a finding says. Why it did no harm is added only if that holds for all its steps. */
export const detailOf = ({ detail, excuse, severity }: Finding): string =>
  severity === "info" && excuse ? `${detail} ${excuse}` : detail;

const POINTS = { high: 3, medium: 2, low: 1, info: -9 };
/** Wrong content outweighs a failure that the agent can see, and both outweigh cost. */
const WEIGHTS: Partial<Record<Finding["type"], number>> = {
  orphaned_tool_call: 0.6,
  tagged_eviction: 0.6,
  tool_result_mismatch: 0.5,
  truncation: 0.5,
  dropped_message: 0.5,
  budget_overflow: 0.25,
  context_pressure: -0.75,
  cache_break: -1,
};
const harmOf = ({ severity, type }: Finding): number => POINTS[severity] + (WEIGHTS[type] ?? 0);

/** The most harmful first, and among equals the earliest. */
export const byHarm = (findings: Finding[]): Finding[] => findings.toSorted((a, b) => harmOf(b) - harmOf(a));

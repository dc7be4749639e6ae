// What the project's other traces add to one trace's findings.
import * as z from "zod";
import { problemIdOf, problemOf } from "../../analysis/facts/problem.ts";
import { type Finding, toFinding } from "../../analysis/findings/finding.ts";
import { CACHE_LIFETIME_MS, missesEntryOf, variantOf } from "../../analysis/prompts/session-prefix.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { catchUpWithin } from "../../jobs/catch-up.ts";
import { plural } from "../../numbers.ts";
import { statusOf } from "../../reading/problems.ts";
import { problemStates } from "../../store/problem-states.ts";
import { asSessionStart, occurrencesOf, tracesWithProblems } from "../../store/problems.ts";
import type { Store } from "../../store/store.ts";
import { DAY_MS } from "../../time.ts";
import type { QueryContext } from "../support/query-context.ts";
import { count, serviceText } from "../support/results.ts";
import { labelsFor } from "../traces/match-traces.ts";

const SESSIONS_COMPARED = 20;
/** Each takes a few queries, and a trace has one for each agent that starts a conversation in it. */
const MAX_PREFIXES = 4;

/** Whether a session that began shortly before had the same prompt with other values in its slots. */
async function missesEarlierSession({ store, budget }: QueryContext, step: StepSummary): Promise<boolean> {
  const id = problemIdOf({ agent: step.agent, cause: "session_prefix", subject: {} });
  const since = step.at - CACHE_LIFETIME_MS;
  async function isFound(): Promise<boolean> {
    const sessions = await occurrencesOf(store, [id], { since, until: step.at - 1, metadata: [] }, SESSIONS_COMPARED);
    const start = { at: step.at, variant: variantOf(step) };
    return (sessions.get(id) ?? []).some((earlier) => missesEntryOf(start, asSessionStart(earlier)));
  }
  if (await isFound()) return true;
  // That session may not have been analysed yet.
  await catchUpWithin(
    store,
    { labels: labelsFor({ agent_name: step.agent }), since, after: [step.at + DAY_MS, 0] },
    budget,
  );
  return isFound();
}

/** The findings of a trace that it takes another trace to show. They are not stored, since that one may be erased. */
export async function findingsAcrossTraces(context: QueryContext, summaries: StepSummary[]): Promise<Finding[]> {
  const candidates = [...summaries.entries()].filter(([, step]) => step.sessionPrefix).slice(0, MAX_PREFIXES);
  const findings: Finding[] = [];
  for (const [index, step] of candidates) {
    if (!step.sessionPrefix || !(await missesEarlierSession(context, step))) continue;
    const { path, quote, tokens, dollars = null } = step.sessionPrefix;
    const observation = {
      cause: "session_prefix",
      severity: "medium",
      detail: `A session just before this one had the same prompt but for a value that is filled in, so about ${plural(tokens, "token")} could not be read from the cache.`,
      byteDelta: 0,
      evidence: { path, tokens, after: quote },
      rebilled: { tokens, dollars },
    } as const;
    findings.push(toFinding(observation, step.agent, [index]));
  }
  return findings;
}

/** How a finding stands in its project. */
export const standingSchema = z.object({
  problem_id: serviceText,
  problem_traces: count.describe("How many traces have this cause."),
  problem_status: z.enum(["regressed", "muted", "resolved"]).optional(),
});
export type Standing = z.output<typeof standingSchema>;

export async function standingsOf(
  store: Store,
  findings: Finding[],
  summaries: StepSummary[],
): Promise<Map<Finding, Standing>> {
  if (findings.length === 0) return new Map();
  const ids = new Map(findings.map((finding) => [finding, problemIdOf(problemOf(finding))]));
  const [traces, states] = await Promise.all([
    tracesWithProblems(store, [...new Set(ids.values())]),
    problemStates(store),
  ]);
  return new Map(
    [...ids].map(([finding, id]) => {
      const status = statusOf(states.get(id), summaries[finding.steps.at(-1)!]!.at);
      // This trace counts even if its own analysis could not be saved.
      const reach = Math.max(1, traces.get(id) ?? 0);
      return [
        finding,
        { problem_id: id, problem_traces: reach, problem_status: status === "open" ? undefined : status },
      ];
    }),
  );
}

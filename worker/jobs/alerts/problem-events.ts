// The rules about problems: a new one, one that has returned, and one that has become much more common.
import type { RecentProblem } from "../../analysis/alerts/message.ts";
import { hasJumped, type ProblemRule, type Rate, type RateRule, RECENT_MS } from "../../analysis/alerts/rules.ts";
import { isCause } from "../../analysis/findings/catalogue.ts";
import { isAtLeast, SEVERITIES, type Severity } from "../../analysis/findings/severity.ts";
import { statusOf, unconfirmedAmong } from "../../reading/problems.ts";
import type { NewEvent } from "../../store/alert-events.ts";
import type { FactFilter } from "../../store/fact-filter.ts";
import { type ProblemState, problemStates } from "../../store/problem-states.ts";
import { type AgentActivity, agentActivity, problemParts } from "../../store/problems.ts";
import { type SettlingPart, settlingParts, shownBefore } from "../../store/settled-problems.ts";
import type { Store } from "../../store/store.ts";
import { DAY_MS } from "../../time.ts";
import { eventId, eventOf, recentFacts, unrecorded, type Watch } from "./events.ts";

export interface SettledProblem extends RecentProblem {
  state: ProblemState | undefined;
}

const sumOfTraces = (parts: { traces: number }[]): number => parts.reduce((sum, { traces }) => sum + traces, 0);

function severityOf(parts: SettlingPart[]): Severity {
  if (parts.some((part) => part.high_rows > 0)) return "high";
  return parts.some((part) => part.medium_rows > 0) ? "medium" : "low";
}

function addUp(parts: SettlingPart[]): RecentProblem[] {
  const latest = parts.reduce((a, b) => (b.last_at > a.last_at ? b : a));
  const { problem: id, cause, agent, version, last_at: lastAt } = latest;
  if (!isCause(cause)) return [];
  return [{ id, cause, agent, version, lastAt, severity: severityOf(parts), traces: sumOfTraces(parts) }];
}

export interface RecentProblems {
  /** As their settled findings show them, the gravest first. */
  problems: SettledProblem[];
  /** Set if there are findings that a later look may find settled. */
  isSettling: boolean;
}

export async function recentProblems(store: Store, now: number): Promise<RecentProblems> {
  const filter = recentFacts(now);
  const parts = await settlingParts(store, filter, now);
  const settledParts = parts.filter((part) => part.is_settled);
  const isSettling = settledParts.length < parts.length;
  if (settledParts.length === 0) return { problems: [], isSettling };

  const settled = [...Map.groupBy(settledParts, (part) => part.problem).values()].flatMap(addUp);
  const unconfirmed = await unconfirmedAmong(store, settled, filter);
  const states = await problemStates(store);
  const problems = settled
    .filter(({ id }) => !unconfirmed.has(id))
    .map((problem) => ({ ...problem, state: states.get(problem.id) }))
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) || b.traces - a.traces);
  return { problems, isSettling };
}

const graveEnough = (problems: SettledProblem[], rule: ProblemRule | RateRule): SettledProblem[] =>
  problems.filter(({ severity }) => isAtLeast(severity, rule.min_severity));

/**
 * A problem is new to an alert once, and only if it was not as grave before the alert was made. One that is not new gets a
 * silent event, so that it is not looked up again, and stays known when retention has taken its first traces.
 */
export async function newProblemEvents(
  watch: Watch,
  rule: ProblemRule,
  problems: SettledProblem[],
): Promise<NewEvent[]> {
  const { store, alert } = watch;
  const candidates = await unrecorded(
    store,
    graveEnough(problems, rule).map((problem) => ({ id: eventId(alert, "new_problem", problem.id), problem })),
  );
  const older = await shownBefore(
    store,
    candidates.map(({ problem }) => problem.id),
    {
      arrivedBy: alert.created_at,
      beganBy: alert.created_at - RECENT_MS,
      severity: SEVERITIES.indexOf(rule.min_severity),
    },
  );
  return candidates.flatMap(({ id, problem }): NewEvent[] => {
    // Whoever muted or resolved a problem knows of it.
    if (older.has(problem.id) || problem.state) return [{ id, type: "new_problem", problem: problem.id, body: null }];
    // A database that is down may hold the problem's beginning.
    return store.unreachable.size > 0 ? [] : [eventOf(watch, id, { type: "new_problem", problem })];
  });
}

/** A problem returns once for each time that it was resolved. */
export function regressionEvents(watch: Watch, rule: ProblemRule, problems: SettledProblem[]): Promise<NewEvent[]> {
  const events = graveEnough(problems, rule)
    .filter(({ state, lastAt }) => statusOf(state, lastAt) === "regressed")
    .map((problem) => {
      const id = eventId(watch.alert, "regression", problem.id, problem.state?.changed_at);
      return eventOf(watch, id, { type: "regression", problem });
    });
  return unrecorded(watch.store, events);
}

function rateOf(affected: number, { agent }: RecentProblem, activity: AgentActivity[]): Rate {
  const total = sumOfTraces(activity.filter((each) => each.agent?.toLowerCase() === agent?.toLowerCase()));
  return { affected, total: Math.max(affected, total) };
}

/** Compares the last hour with the day before it. Nothing is said of a problem that the alert has told of within a day. */
export async function rateJumpEvents(watch: Watch, rule: RateRule, problems: SettledProblem[]): Promise<NewEvent[]> {
  const { store, alert, now } = watch;
  const candidates = await unrecorded(
    store,
    graveEnough(problems, rule)
      .filter(({ traces }) => traces >= rule.min_traces)
      .filter(({ state, lastAt }) => ["open", "regressed"].includes(statusOf(state, lastAt)))
      .map((problem) => ({ id: eventId(alert, "rate_jump", problem.id, Math.floor(now / DAY_MS)), problem })),
  );
  if (candidates.length === 0) return [];

  const lastHour = recentFacts(now);
  const dayBefore: FactFilter = { since: lastHour.since - DAY_MS, until: lastHour.since - 1, metadata: [] };
  const [activity, activityBefore, partsBefore] = await Promise.all([
    agentActivity(store, lastHour),
    agentActivity(store, dayBefore),
    problemParts(store, dayBefore),
  ]);
  // A database that failed between these questions would be in one figure and not in another.
  if (store.unreachable.size > 0) return [];
  const partsByProblem = Map.groupBy(partsBefore.flat(), (part) => part.problem);
  return candidates.flatMap(({ id, problem }) => {
    const recent = rateOf(problem.traces, problem, activity);
    const before = rateOf(sumOfTraces(partsByProblem.get(problem.id) ?? []), problem, activityBefore);
    if (!hasJumped(recent, before, rule)) return [];
    return { ...eventOf(watch, id, { type: "rate_jump", problem, recent, before }), unlessToldSince: now - DAY_MS };
  });
}

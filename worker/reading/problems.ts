// A project's problems in a period, as its facts give them. Nothing here analyses or writes.
import type { ProblemKey, ProblemSubject } from "../analysis/facts/problem.ts";
import { isCause } from "../analysis/findings/catalogue.ts";
import { SEVERITIES, type Severity } from "../analysis/findings/severity.ts";
import { missesEntryOf } from "../analysis/prompts/session-prefix.ts";
import { sumKnown } from "../analysis/tokens/sums.ts";
import type { FactFilter } from "../store/fact-filter.ts";
import type { ProblemState } from "../store/problem-states.ts";
import { asSessionStart, MAX_PROBLEMS, occurrencesOf, type ProblemPart, problemParts } from "../store/problems.ts";
import type { Store } from "../store/store.ts";

export const PROBLEM_STATUSES = ["open", "regressed", "muted", "resolved"] as const;
export type ProblemStatus = (typeof PROBLEM_STATUSES)[number];

export interface Problem extends ProblemKey {
  id: string;
  severity: Severity;
  traces: number;
  lastAt: number;
  wastedTokens: number | null;
  wastedCost: number | null;
  affectedCost: number | null;
  /** How many steps `affectedCost` leaves out. */
  stepsWithoutCost?: number;
  /** Set on a problem that no single trace has, and that has no facts of its own to look these up in. */
  ofProject?: { firstAt: number; example: { traceId: string; step: number } };
}

/** A problem has returned if a step that began after it was resolved shows it. An older one that arrives late does not count. */
export function statusOf(state: ProblemState | undefined, lastAt: number): ProblemStatus {
  if (!state) return "open";
  return state.status === "resolved" && lastAt > state.changed_at ? "regressed" : state.status;
}

function addUp(parts: ProblemPart[]): Problem[] {
  const { problem: id, cause, subject, agent } = parts[0]!;
  if (!isCause(cause)) return [];
  const sum = (
    field: "traces" | "wasted_tokens" | "wasted_cost" | "affected_cost" | "steps_without_cost",
  ): number | null => sumKnown(parts.map((part) => part[field]));
  return [
    {
      id,
      cause,
      agent: agent ?? undefined,
      subject: JSON.parse(subject) as ProblemSubject,
      severity: SEVERITIES[Math.min(...parts.map((part) => part.severity))] ?? "low",
      traces: sum("traces") ?? 0,
      lastAt: Math.max(...parts.map((part) => part.last_at)),
      wastedTokens: sum("wasted_tokens"),
      wastedCost: sum("wasted_cost"),
      affectedCost: sum("affected_cost"),
      stepsWithoutCost: sum("steps_without_cost") || undefined,
    },
  ];
}

/** How many of the latest sessions are looked through for two that came close together. */
const SESSIONS_COMPARED = 100;

/** The ids of the problems of a session's own prefix for which no session is seen to have missed another's cache entry. */
export async function unconfirmedAmong(
  store: Store,
  problems: Pick<Problem, "id" | "cause">[],
  filter: FactFilter,
): Promise<Set<string>> {
  const ids = problems.filter(({ cause }) => cause === "session_prefix").map(({ id }) => id);
  const sessions = await occurrencesOf(store, ids, filter, SESSIONS_COMPARED);
  function isConfirmed(id: string): boolean {
    const starts = (sessions.get(id) ?? []).map(asSessionStart);
    return starts.some((later) => starts.some((earlier) => missesEntryOf(later, earlier)));
  }
  return new Set(ids.filter((id) => !isConfirmed(id)));
}

export interface Problems {
  problems: Problem[];
  /** False if a database has more problems than it gave. The rarest are then missing, or counted short. */
  isWhole: boolean;
}

/** The problems that findings make. It leaves out the databases in `store.unreachable`. */
export async function readProblems(store: Store, filter: FactFilter): Promise<Problems> {
  const answers = await problemParts(store, filter);
  const problems = [...Map.groupBy(answers.flat(), (part) => part.problem).values()].flatMap(addUp);
  const unconfirmed = await unconfirmedAmong(store, problems, filter);
  return {
    problems: problems.filter(({ id }) => !unconfirmed.has(id)),
    isWhole: answers.every((parts) => parts.length < MAX_PROBLEMS),
  };
}

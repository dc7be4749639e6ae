// What alerts ask of a project's facts: which findings have stood long enough to be believed, and which were there before.
import { askReachable } from "./each-database.ts";
import { type FactFilter, inPeriod } from "./fact-filter.ts";
import { askOfEach, MAX_PROBLEMS, OF_PROBLEM, WITH_FACTS } from "./problems.ts";
import { statement } from "./statement.ts";
import { selectAll, type Store } from "./store.ts";

/**
 * How long later steps have to retract a finding. Analysis can be 31 seconds behind them and the next evaluation 30 behind
 * that, and the three together must stay under two minutes.
 */
const RETRACTION_MS = 45_000;

const WITH_TRACE = `${WITH_FACTS} CROSS JOIN traces t ON t.id = p.trace`;

/**
 * When the step that first shows a row's problem arrived. That is not stored, so this is when the step ended at the latest,
 * held between the arrivals of its trace's first and last records.
 */
const ARRIVED_AT = "min(t.updated_at, max(t.received_at, p.first_at + coalesce(f.latency_max, 0)))";
const SETTLES_AT = `(${ARRIVED_AT} + ${RETRACTION_MS})`;

/**
 * The time is up, and analysis has seen the steps until then: none waits, or only later ones do, or it has already got to a
 * later one. So a conversation need not go quiet.
 */
const IS_SETTLED = `${SETTLES_AT} <= :now
  AND (t.changed_from IS NULL OR t.changed_from > ${SETTLES_AT} OR f.last_at > ${SETTLES_AT})`;

/** What one database has of a problem's findings that have settled, or of those that have not. */
export interface SettlingPart {
  problem: string;
  is_settled: 0 | 1;
  cause: string;
  agent: string | null;
  version: string | null;
  last_at: number;
  traces: number;
  high_rows: number;
  medium_rows: number;
}

/** It leaves out the databases in `store.unreachable`. */
export async function settlingParts(store: Store, filter: FactFilter, now: number): Promise<SettlingPart[]> {
  const period = inPeriod("p", filter);
  // With max() as its only min() or max() of a group, SQLite takes the version from the row that has that maximum.
  const answers = await askReachable(store, (database) =>
    selectAll<SettlingPart>(
      database,
      `SELECT p.problem, ${IS_SETTLED} AS is_settled, p.cause, f.agent, f.version, max(p.last_at) AS last_at,
         count(DISTINCT p.trace) AS traces, sum(p.severity = 0) AS high_rows, sum(p.severity = 1) AS medium_rows
       FROM problem_facts p ${WITH_TRACE} WHERE ${period.sql}
       GROUP BY +p.problem, is_settled ORDER BY high_rows > 0 DESC, medium_rows > 0 DESC, traces DESC LIMIT ${MAX_PROBLEMS}`,
      { project: store.project, now, ...period.parameters },
    ),
  );
  return answers.flat();
}

export interface Before {
  /** A finding counts if it had arrived by this time. */
  arrivedBy: number;
  /** It also counts if its step began by this earlier time, whenever it arrived. */
  beganBy: number;
  /** It has to be at least this grave. 0 is high. */
  severity: number;
}

/** Those of `problems` that have an earlier finding. It leaves out the databases in `store.unreachable`. */
export async function shownBefore(store: Store, problems: string[], before: Before): Promise<Set<string>> {
  const rows = await askOfEach(store, problems, (problem) =>
    statement(
      `SELECT 1 FROM ${OF_PROBLEM} ${WITH_TRACE} WHERE p.project = :project AND p.problem = :problem
         AND p.severity <= :severity AND (p.first_at < :beganBy OR ${ARRIVED_AT} < :arrivedBy) LIMIT 1`,
      { project: store.project, problem, ...before },
    ),
  );
  return new Set(problems.filter((problem) => rows.get(problem)?.length));
}

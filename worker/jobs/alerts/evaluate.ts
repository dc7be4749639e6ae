// Holds a project's recent facts against the rules of its alerts, and records the messages that are to be sent.
import type { Rule } from "../../analysis/alerts/rules.ts";
import { forgetOldEvents, type NewEvent, recordEvents } from "../../store/alert-events.ts";
import { alertsOf, bookEvaluation, rulesOf } from "../../store/alerts.ts";
import { enqueue } from "../../store/nudges.ts";
import type { Store } from "../../store/store.ts";
import type { Watch } from "./events.ts";
import {
  newProblemEvents,
  rateJumpEvents,
  recentProblems,
  regressionEvents,
  type SettledProblem,
} from "./problem-events.ts";
import { spendEvents } from "./spend-events.ts";

const SPACING_MS = 30_000;
/** An evaluation is queued for this much after the time that is booked, because the clocks of two machines differ. */
const SLACK_MS = 1000;

/** Sees to it that the project's alerts are evaluated within half a minute. */
export async function requestEvaluation({ directory, project, queue }: Store): Promise<void> {
  if (!queue) return;
  const now = Date.now();
  const dueAt = await bookEvaluation(directory, project, now, SPACING_MS);
  if (dueAt !== undefined) await enqueue(queue, { kind: "evaluate", project }, dueAt - now + SLACK_MS);
}

/** These add up a day's facts, which is too much to read each half minute. */
const needsTotals = ({ type }: Rule): boolean => type === "rate_jump" || type === "spend";

function eventsOf(watch: Watch, rule: Rule, problems: SettledProblem[]): Promise<NewEvent[]> {
  switch (rule.type) {
    case "new_problem":
      return newProblemEvents(watch, rule, problems);
    case "regression":
      return regressionEvents(watch, rule, problems);
    case "rate_jump":
      return rateJumpEvents(watch, rule, problems);
    case "spend":
      return spendEvents(watch, rule);
  }
}

/** Each message that it records is handed to the queue. The cron trigger finds any that the queue did not take. */
export async function evaluateAlerts(store: Store, now: number, { withTotals = false } = {}): Promise<void> {
  const alerts = await alertsOf(store.directory, store.project);
  const { problems, isSettling } = await recentProblems(store, now);
  for (const alert of alerts) {
    // A rate comes last, so that a problem which is new or has returned is told of as that.
    const { quick = [], totals = [] } = Object.groupBy(rulesOf(alert), (rule) =>
      needsTotals(rule) ? "totals" : "quick",
    );
    for (const rule of withTotals ? [...quick, ...totals] : quick) {
      const events = await eventsOf({ store, alert, now }, rule, problems);
      const made = await recordEvents(store.directory, alert.id, events, now);
      for (const id of made) await enqueue(store.queue, { kind: "deliver", id });
    }
  }
  if (isSettling) await requestEvaluation(store);
  if (withTotals) await forgetOldEvents(store.directory, store.project, now);
}

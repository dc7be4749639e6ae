// What each alert has told, and how far each message has come. The table's migration explains the columns.
import type { RuleType } from "../analysis/alerts/rules.ts";
import { HOUR_MS } from "../analysis/facts/facts.ts";
import { LIMITS } from "../limits.ts";
import { DAY_MS } from "../time.ts";
import type { AlertRow } from "./alerts.ts";
import { forRows, statement } from "./statement.ts";
import { type Database, modify, selectAll, transact, transactNamed } from "./store.ts";

/** Those of `ids` that are recorded already. */
export async function recordedAmong(directory: Database, ids: string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const { rows } = await transactNamed<{ rows: { id: string }[] }>(directory, {
    rows: forRows("SELECT id FROM alert_events WHERE id IN (SELECT value FROM json_each(:rows))", ids),
  });
  return new Set(rows.map(({ id }) => id));
}

export interface NewEvent {
  id: string;
  type: RuleType;
  problem: string | null;
  /** Null for an event that is only to be remembered. */
  body: string | null;
  /** If set, the event is dropped when the alert has told anything of its problem since then. */
  unlessToldSince?: number;
}

const TOLD = "FROM alert_events WHERE alert = :alert AND status <> 'silent'";

/**
 * Records events, in their order, and gives the ids of the messages that this made. One that is over the hourly limit is not
 * recorded, so a later evaluation finds it again. All checks are part of the insertion, since evaluations can race.
 */
export async function recordEvents(
  directory: Database,
  alert: string,
  events: NewEvent[],
  now: number,
): Promise<string[]> {
  if (events.length === 0) return [];
  const sql = `INSERT OR IGNORE INTO alert_events (id, alert, type, problem, created_at, status, body)
    SELECT :id, id, :type, :problem, :now, iif(:body IS NULL, 'silent', 'pending'), :body FROM alerts WHERE id = :alert
      AND (:body IS NULL OR (SELECT count(*) ${TOLD} AND type = :type AND created_at > :now - ${HOUR_MS}) < ${LIMITS.alertMessagesAnHour})
      AND NOT EXISTS (SELECT 1 ${TOLD} AND problem = :problem AND created_at >= :unlessToldSince)
    RETURNING id, status`;
  const results = await transact<{ id: string; status: string }[][]>(
    directory,
    events.map((event) => statement(sql, { ...event, unlessToldSince: event.unlessToldSince ?? null, alert, now })),
  );
  return results.flat().flatMap(({ id, status }) => (status === "pending" ? id : []));
}

/** The pending messages that are due: the oldest few of each alert, so that one alert's backlog hides no other's. */
export function dueMessages(
  directory: Database,
  now: number,
  ofEach: number,
): Promise<{ id: string; alert: string }[]> {
  return selectAll(
    directory,
    `SELECT id, alert FROM (
       SELECT id, alert, row_number() OVER (PARTITION BY alert ORDER BY due_at, created_at) AS place
       FROM alert_events INDEXED BY alert_events_pending WHERE status = 'pending' AND due_at <= :now)
     WHERE place <= :ofEach ORDER BY place`,
    { now, ofEach },
  );
}

export interface ClaimedMessage extends Pick<AlertRow, "url" | "secret"> {
  body: string;
  /** This one included. */
  attempts: number;
}

/**
 * Takes up a message, unless it is not due or another invocation has. The attempt is counted and the next one is set before
 * it is made, in case the invocation ends. `waitsMs` has the wait after each attempt, and its last serves for any more.
 */
export async function claimMessage(
  directory: Database,
  id: string,
  now: number,
  waitsMs: number[],
): Promise<ClaimedMessage | undefined> {
  const [claimed] = await modify<ClaimedMessage>(
    directory,
    `UPDATE alert_events SET attempts = attempts + 1, due_at = :now + coalesce(:waits ->> attempts, :waits ->> '$[#-1]')
     WHERE id = :id AND status = 'pending' AND due_at <= :now
     RETURNING body, attempts, (SELECT url FROM alerts a WHERE a.id = alert) AS url,
       (SELECT secret FROM alerts a WHERE a.id = alert) AS secret`,
    { id, now, waits: JSON.stringify(waitsMs) },
  );
  return claimed;
}

export async function recordAttempt(
  directory: Database,
  id: string,
  status: "pending" | "delivered" | "failed",
  error: string | null,
): Promise<void> {
  const sql = `UPDATE alert_events SET status = :status, error = :error, body = iif(:status = 'pending', body, NULL)
    WHERE id = :id AND status = 'pending'`;
  await modify(directory, sql, { id, status, error });
}

/** How long failed deliveries are listed. */
const HISTORY_MS = 30 * DAY_MS;

/** Events of the other types stay, since a problem is new only once and a regression lasts until it is resolved again. */
export async function forgetOldEvents(directory: Database, project: string, now: number): Promise<void> {
  const sql = `DELETE FROM alert_events WHERE alert IN (SELECT id FROM alerts WHERE project = :project)
    AND created_at < :now - ${HISTORY_MS} AND type IN ('rate_jump', 'spend')`;
  await modify(directory, sql, { project, now });
}

export interface FailedMessage {
  id: string;
  alert: string;
  type: RuleType;
  problem: string | null;
  created_at: number;
  status: "pending" | "failed";
  attempts: number;
  due_at: number;
  error: string;
}

const LISTED_FAILURES = 20;

/** The latest messages of each alert that have been tried and have not arrived, the newest first. */
export async function failedMessages(directory: Database, alerts: string[], now: number): Promise<FailedMessage[]> {
  const { rows } = await transactNamed<{ rows: FailedMessage[] }>(directory, {
    rows: forRows(
      `SELECT * FROM (
         SELECT id, alert, type, problem, created_at, status, attempts, due_at, error,
           row_number() OVER (PARTITION BY alert ORDER BY created_at DESC, id) AS place
         FROM alert_events WHERE alert IN (SELECT value FROM json_each(:rows)) AND created_at >= :now - ${HISTORY_MS}
           AND error IS NOT NULL)
       WHERE place <= ${LISTED_FAILURES} ORDER BY place`,
      alerts,
      { now },
    ),
  });
  return rows;
}

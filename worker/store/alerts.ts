// A project's alerts. They are in the directory.
import type { Rule } from "../analysis/alerts/rules.ts";
import { LIMITS } from "../limits.ts";
import { statement } from "./statement.ts";
import { type Database, modify, selectAll, transact, transactNamed } from "./store.ts";

/** A row of `alerts`. Its migration explains the columns. */
export interface AlertRow {
  id: string;
  project: string;
  url: string;
  secret: string;
  rules: string;
  origin: string;
  created_at: number;
}

export const rulesOf = (alert: AlertRow): Rule[] => JSON.parse(alert.rules) as Rule[];

const MARK_PROJECT =
  "UPDATE projects SET has_alerts = EXISTS (SELECT 1 FROM alerts WHERE project = :project) WHERE name = :project";

/** Returns false if the project has as many as it may, or was deleted meanwhile. */
export async function insertAlert(directory: Database, alert: AlertRow): Promise<boolean> {
  const { inserted } = await transactNamed<{ inserted: unknown[] }>(directory, {
    inserted: statement(
      `INSERT INTO alerts (id, project, url, secret, rules, origin, created_at)
       SELECT :id, name, :url, :secret, :rules, :origin, :created_at FROM projects WHERE name = :project AND deleted_at IS NULL
         AND (SELECT count(*) FROM alerts WHERE project = :project) < ${LIMITS.alerts} RETURNING id`,
      { ...alert },
    ),
    marked: statement(MARK_PROJECT, { project: alert.project }),
  });
  return inserted.length > 0;
}

/** The oldest first. A `project` of null stands for all. */
export function alertsOf(directory: Database, project: string | null): Promise<AlertRow[]> {
  const sql = `SELECT * FROM alerts ${project === null ? "" : "WHERE project = :project"} ORDER BY created_at, id`;
  return selectAll<AlertRow>(directory, sql, { project });
}

/** Its messages that are still pending go with it. */
export async function deleteAlert(directory: Database, { id, project }: AlertRow): Promise<void> {
  await transact(directory, [
    statement("DELETE FROM alert_events WHERE alert = :id", { id }),
    statement("DELETE FROM alerts WHERE id = :id", { id }),
    statement(MARK_PROJECT, { project }),
  ]);
}

/**
 * Books the project's next evaluation, at least `spacingMs` after the last one, and gives its time. Undefined if one is
 * booked that is still to come, since that will see all that has been saved by now.
 */
export async function bookEvaluation(
  directory: Database,
  project: string,
  now: number,
  spacingMs: number,
): Promise<number | undefined> {
  const sql = `UPDATE projects SET alerts_due_at = max(:now, alerts_due_at + :spacingMs)
    WHERE name = :project AND alerts_due_at <= :now RETURNING alerts_due_at`;
  const [row] = await modify<{ alerts_due_at: number }>(directory, sql, { project, now, spacingMs });
  return row?.alerts_due_at;
}

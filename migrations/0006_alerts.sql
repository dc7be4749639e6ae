-- Alerts by webhook. These tables are used only in the binding DB, and hold no captured text.

CREATE TABLE alerts (
  id TEXT PRIMARY KEY,
  project TEXT NOT NULL,
  url TEXT NOT NULL,
  -- Messages are signed with it, so it cannot be kept as a hash.
  secret TEXT NOT NULL,
  -- As JSON.
  rules TEXT NOT NULL,
  -- The service's address when the alert was made. Links in its messages begin with it.
  origin TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX alerts_of_project ON alerts (project);

-- One row for each event of an alert, which is both the memory that it was told and the state of its delivery. The id is a
-- hash of what happened, so evaluations that race make one row. It is also the message's webhook-id.
CREATE TABLE alert_events (
  id TEXT PRIMARY KEY,
  alert TEXT NOT NULL,
  -- The type of the rule.
  type TEXT NOT NULL,
  -- The id of the problem that it is about, if any.
  problem TEXT,
  created_at INTEGER NOT NULL,
  -- pending, delivered or failed. A problem that is not new to the alert has a row with no message, which is silent.
  status TEXT NOT NULL,
  -- The message, for as long as it is pending.
  body TEXT,
  attempts INTEGER NOT NULL DEFAULT 0,
  -- When it may next be tried.
  due_at INTEGER NOT NULL DEFAULT 0,
  -- Why the last attempt failed, in our words.
  error TEXT
) STRICT, WITHOUT ROWID;

CREATE INDEX alert_events_in_order ON alert_events (alert, created_at);
CREATE INDEX alert_events_pending ON alert_events (due_at) WHERE status = 'pending';

-- Background work reads the project's row anyway, so one that has no alert costs no query.
ALTER TABLE projects ADD COLUMN has_alerts INTEGER NOT NULL DEFAULT 0;
-- The time for which the latest evaluation of its alerts was queued.
ALTER TABLE projects ADD COLUMN alerts_due_at INTEGER NOT NULL DEFAULT 0;

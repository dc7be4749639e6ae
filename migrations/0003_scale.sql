-- A project over several databases, and analysis through a queue. docs/architecture.md explains both.

-- Each number of shared databases that the project has been spread over, as a JSON list in ascending order.
ALTER TABLE projects ADD COLUMN spread TEXT NOT NULL DEFAULT '[1]';

-- The traces that would have been made in this database, had it not been nearly full. The id is kept as its tombstone
-- would be, and database counts from 0.
CREATE TABLE forwards (
  project TEXT NOT NULL,
  tombstone TEXT NOT NULL,
  database INTEGER NOT NULL,
  PRIMARY KEY (project, tombstone)
) STRICT, WITHOUT ROWID;

-- For the task analyse: when it may next be taken up, and how often it has been without getting further.
ALTER TABLE chores ADD COLUMN due_at INTEGER NOT NULL DEFAULT 0;
ALTER TABLE chores ADD COLUMN attempts INTEGER NOT NULL DEFAULT 0;

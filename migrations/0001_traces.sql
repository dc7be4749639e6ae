-- A project's traces. Times are milliseconds since 1970. docs/architecture.md explains the model.

CREATE TABLE traces (
  id INTEGER PRIMARY KEY,
  project TEXT NOT NULL,
  trace_id TEXT NOT NULL,
  -- Part of its R2 objects' keys. It is the database's id and a random one, never reused as a row's id can be.
  prefix TEXT NOT NULL,
  received_at INTEGER NOT NULL,
  updated_at INTEGER NOT NULL,
  erased_at INTEGER,
  first_step_at INTEGER,
  last_step_at INTEGER,
  step_count INTEGER NOT NULL DEFAULT 0 CHECK (step_count <= 10000),
  event_count INTEGER NOT NULL DEFAULT 0,
  pack_count INTEGER NOT NULL DEFAULT 0,
  request_bytes INTEGER NOT NULL DEFAULT 0,
  stored_bytes INTEGER NOT NULL DEFAULT 0,
  -- Ingest raises the revision, and lowers changed_from to the time of the earliest step that it affects.
  revision INTEGER NOT NULL DEFAULT 0,
  changed_from INTEGER,
  -- How often analysis has saved, and the same time for the changes since it last did. With these, a long analysis
  -- keeps its work while the trace grows.
  saves INTEGER NOT NULL DEFAULT 0,
  unsaved_from INTEGER,
  -- Derived by analysis.
  analysis_version TEXT,
  has_anomalies INTEGER,
  total_tokens INTEGER,
  total_cost_usd REAL,
  -- Each agent's figures, as JSON.
  health TEXT,
  -- A copy of its agent and metadata labels, if they are short, so that a listing reads no row for each.
  listed TEXT,
  UNIQUE (project, trace_id)
) STRICT;

CREATE INDEX traces_by_age ON traces (project, received_at) WHERE erased_at IS NULL;

-- All captured content: what one post added to one trace, zstd-compressed, held here or in the R2 object named.
-- The id is trace * 2^20 + n, so a trace's packs are one range and need no index.
CREATE TABLE packs (
  id INTEGER PRIMARY KEY,
  size INTEGER NOT NULL,
  data BLOB,
  object TEXT,
  sha256 TEXT
) STRICT;

CREATE TABLE steps (
  trace INTEGER NOT NULL,
  step_id TEXT NOT NULL,
  started_at INTEGER NOT NULL,
  seq INTEGER NOT NULL,
  agent TEXT,
  -- The whole request. Both may be unknown if it was omitted.
  sha256 TEXT,
  size INTEGER,
  -- The step whose request this one copies from; the deltas since a whole request (null if the request was
  -- omitted); and the bytes that a rebuild reads.
  base TEXT,
  depth INTEGER,
  chain_bytes INTEGER NOT NULL,
  -- Where each entry is: the pack's n, and the offset in it.
  request_pack INTEGER NOT NULL,
  request_at INTEGER NOT NULL,
  response_pack INTEGER,
  response_at INTEGER,
  complete INTEGER NOT NULL,
  PRIMARY KEY (trace, step_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX steps_in_order ON steps (trace, started_at, seq);

-- The records that are not steps: kind is 'tool_call', 'tag' or 'gap'.
CREATE TABLE events (
  trace INTEGER NOT NULL,
  kind TEXT NOT NULL,
  id TEXT NOT NULL,
  started_at INTEGER,
  seq INTEGER NOT NULL,
  name TEXT,
  call_id TEXT,
  -- Of a tool call: a hash of its arguments, and whether it threw.
  args TEXT,
  failed INTEGER NOT NULL,
  pack INTEGER NOT NULL,
  at INTEGER NOT NULL,
  PRIMARY KEY (trace, kind, id)
) STRICT, WITHOUT ROWID;

-- What a trace can be listed by: kind is 'trace', 'id', 'agent', 'metadata' or 'health'. Key and value are JSON text.
CREATE TABLE labels (
  trace INTEGER NOT NULL,
  kind TEXT NOT NULL,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  -- The step that gave the value. An earlier one replaces it.
  step_at INTEGER NOT NULL DEFAULT 0,
  step_seq INTEGER NOT NULL DEFAULT 0,
  step_id TEXT NOT NULL DEFAULT '',
  project TEXT NOT NULL,
  term TEXT NOT NULL,
  -- A copy of the trace's last activity, brought up to date before a listing instead of on every step.
  active_at INTEGER NOT NULL,
  PRIMARY KEY (trace, kind, key)
) STRICT, WITHOUT ROWID;

CREATE INDEX labels_by_activity ON labels (project, term, active_at, trace);

-- Work that was left for later: task is 'relist', 'analyse' or 'purge'.
CREATE TABLE chores (
  task TEXT NOT NULL,
  project TEXT NOT NULL,
  trace INTEGER NOT NULL,
  PRIMARY KEY (task, project, trace)
) STRICT, WITHOUT ROWID;

-- Derived, and rebuilt at will. Pages of step summaries, with ids as for packs.
CREATE TABLE analysis (
  id INTEGER PRIMARY KEY,
  data BLOB NOT NULL
) STRICT;

-- Where the cron trigger's work stands, and this database's random id.
CREATE TABLE upkeep (
  name TEXT PRIMARY KEY,
  value ANY NOT NULL
) STRICT;

INSERT INTO upkeep (name, value) VALUES ('id', lower(hex(randomblob(4))));

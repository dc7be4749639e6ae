-- What analysis says of each trace, in a form that questions about a whole project can add up. All of it is derived.

-- One row for the steps of a trace that have the same hour, agent, version, model, prompt and metadata. The hour leads the
-- key, so that a period is one range and needs no index.
CREATE TABLE facts (
  project TEXT NOT NULL,
  hour INTEGER NOT NULL,
  trace INTEGER NOT NULL,
  slice INTEGER NOT NULL,
  -- The index of its first step, and the times of its first and last.
  step INTEGER NOT NULL,
  first_at INTEGER NOT NULL,
  last_at INTEGER NOT NULL,
  agent TEXT COLLATE NOCASE,
  version TEXT COLLATE NOCASE,
  model TEXT,
  -- Hashes of the instructions and tools with slots folded, of the same with every name and number folded, and of the tools.
  prompt TEXT,
  family TEXT,
  toolset TEXT,
  -- As JSON: the values that differ from the trace's own labels, and the names of the tools that were used.
  metadata TEXT,
  used_tools TEXT,
  steps INTEGER NOT NULL,
  failed_steps INTEGER NOT NULL,
  has_findings INTEGER NOT NULL,
  tokens INTEGER,
  cost REAL,
  steps_without_usage INTEGER NOT NULL,
  steps_without_cost INTEGER NOT NULL,
  -- Of the steps that report cached tokens: those, and all their input.
  cache_read INTEGER NOT NULL,
  cache_sent INTEGER NOT NULL,
  timed_steps INTEGER NOT NULL,
  latency_sum INTEGER NOT NULL,
  latency_max INTEGER,
  -- How many verdicts there are, how many have a score, their sum, and how many are below 0.
  feedback INTEGER NOT NULL,
  scores INTEGER NOT NULL,
  score_sum REAL NOT NULL,
  negative_scores INTEGER NOT NULL,
  PRIMARY KEY (project, hour, trace, slice)
) STRICT, WITHOUT ROWID;

-- One row for each problem that the steps of a row of facts show. A problem has no row of its own, so that erasing its
-- traces leaves nothing of it.
CREATE TABLE problem_facts (
  project TEXT NOT NULL,
  hour INTEGER NOT NULL,
  trace INTEGER NOT NULL,
  slice INTEGER NOT NULL,
  problem TEXT NOT NULL,
  cause TEXT NOT NULL,
  -- The tool, tag and place that it concerns, as JSON.
  subject TEXT NOT NULL,
  -- 0 is high.
  severity INTEGER NOT NULL,
  step INTEGER NOT NULL,
  first_at INTEGER NOT NULL,
  last_at INTEGER NOT NULL,
  wasted_tokens INTEGER,
  wasted_cost REAL,
  -- For a prefix that may differ in each session: the prompt, and a hash of its exact text.
  variant TEXT,
  PRIMARY KEY (project, hour, trace, slice, problem)
) STRICT, WITHOUT ROWID;

CREATE INDEX problem_facts_in_order ON problem_facts (project, problem, first_at);

-- The hours in which a trace has facts, as JSON. They are found by it when the trace changes or is erased.
ALTER TABLE traces ADD COLUMN fact_hours TEXT;

-- What its feedback adds up to, as JSON. Null if it has none.
ALTER TABLE traces ADD COLUMN feedback TEXT;

-- Of an event of kind 'feedback'. Only its comment is in a pack, so that counting verdicts reads no content.
ALTER TABLE events ADD COLUMN step_id TEXT;
ALTER TABLE events ADD COLUMN score REAL;

-- Most traces have no row for a trace summary, so only this tells a row that is lost from one that never was.
ALTER TABLE traces ADD COLUMN has_trace_summary INTEGER NOT NULL DEFAULT 0;

-- Used only in the binding DB. The status is muted or resolved, and a problem with no row is open.
CREATE TABLE problem_states (
  project TEXT NOT NULL,
  problem TEXT NOT NULL,
  status TEXT NOT NULL,
  changed_at INTEGER NOT NULL,
  PRIMARY KEY (project, problem)
) STRICT, WITHOUT ROWID;

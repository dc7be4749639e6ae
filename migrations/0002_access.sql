-- Who may do what. Every database has these tables, and only those in the binding DB are used.

CREATE TABLE projects (
  name TEXT PRIMARY KEY COLLATE NOCASE,
  -- The D1 binding that holds its traces.
  database TEXT NOT NULL,
  retention_days INTEGER,
  -- Its own prices and context windows, as JSON.
  models TEXT NOT NULL DEFAULT '{}',
  created_at INTEGER NOT NULL,
  -- Set while its traces are being erased. The row goes when they are gone.
  deleted_at INTEGER
) STRICT;

INSERT INTO projects (name, database, created_at) VALUES ('default', 'DB', unixepoch() * 1000);

CREATE TABLE keys (
  id TEXT PRIMARY KEY,
  sha256 TEXT NOT NULL UNIQUE,
  name TEXT NOT NULL,
  project TEXT NOT NULL,
  role TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;

CREATE TABLE members (
  id TEXT PRIMARY KEY,
  -- An e-mail address, or a domain.
  subject TEXT NOT NULL,
  project TEXT NOT NULL,
  role TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  UNIQUE (subject, project)
) STRICT;

-- Browsers that have signed in. What the identity may do is looked up on each request.
CREATE TABLE sessions (
  sha256 TEXT PRIMARY KEY,
  identity TEXT NOT NULL,
  expires_at INTEGER NOT NULL
) STRICT;

// Keys, members and browser sessions.
import type { KeyRole, ReaderRole } from "../roles.ts";
import { type Database, select } from "./store.ts";

interface Credential {
  id: string;
  project: string;
  created_at: number;
}
export type KeyRow = Credential & { name: string; role: KeyRole };
export type MemberRow = Credential & { subject: string; role: ReaderRole };
export type WithDatabase<Row> = Row & { database: string };

const OPEN_PROJECT = "JOIN projects p ON p.name = c.project AND p.deleted_at IS NULL";
/** Checked inside the insert, so that nothing is added to a project that was closed meanwhile. */
const IN_OPEN_PROJECT = "FROM projects WHERE name = ? AND deleted_at IS NULL";

export async function findKey(
  directory: Database,
  by: "id" | "sha256",
  value: string,
): Promise<WithDatabase<KeyRow> | undefined> {
  const sql = `SELECT c.*, p.database FROM keys c ${OPEN_PROJECT} WHERE c.${by} = ?`;
  return (await select<WithDatabase<KeyRow>>(directory, sql, value))[0];
}

export async function insertKey(directory: Database, key: KeyRow, sha256: string): Promise<void> {
  const sql = `INSERT INTO keys (id, sha256, name, role, created_at, project) SELECT ?, ?, ?, ?, ?, name ${IN_OPEN_PROJECT}`;
  await select(directory, sql, key.id, sha256, key.name, key.role, key.created_at, key.project);
}

/** A subject that is a member already keeps its id, and takes the new role. */
export async function upsertMember(directory: Database, member: MemberRow): Promise<MemberRow | undefined> {
  const sql = `INSERT INTO members (id, subject, role, created_at, project) SELECT ?, ?, ?, ?, name ${IN_OPEN_PROJECT}
               ON CONFLICT (subject, project) DO UPDATE SET role = excluded.role RETURNING *`;
  return (
    await select<MemberRow>(directory, sql, member.id, member.subject, member.role, member.created_at, member.project)
  )[0];
}

export const membershipsOf = (
  directory: Database,
  email: string,
  domain: string | null,
): Promise<WithDatabase<MemberRow>[]> =>
  select(
    directory,
    `SELECT c.*, p.database FROM members c ${OPEN_PROJECT} WHERE c.subject IN (?, ?) ORDER BY c.project`,
    email,
    domain,
  );

interface Tables {
  keys: KeyRow;
  members: MemberRow;
}

/** In one project, or with null in all. */
export const listCredentials = <Table extends keyof Tables>(
  directory: Database,
  table: Table,
  project: string | null,
): Promise<Tables[Table][]> =>
  select(
    directory,
    `SELECT * FROM ${table} WHERE coalesce(project = ?, true) ORDER BY project, created_at, id`,
    project,
  );

/** Undefined if there was none. */
export async function deleteCredential<Table extends keyof Tables>(
  directory: Database,
  table: Table,
  id: string,
  project: string | null,
): Promise<Tables[Table] | undefined> {
  const sql = `DELETE FROM ${table} WHERE id = ? AND coalesce(project = ?, true) RETURNING *`;
  return (await select<Tables[Table]>(directory, sql, id, project))[0];
}

export async function deleteSessionsOf(directory: Database, email: string): Promise<void> {
  await select(directory, "DELETE FROM sessions WHERE identity ->> 'email' = ?", email);
}

export async function insertSession(
  directory: Database,
  sha256: string,
  identity: string,
  expiresAt: number,
): Promise<void> {
  await select(
    directory,
    "INSERT INTO sessions (sha256, identity, expires_at) VALUES (?, ?, ?)",
    sha256,
    identity,
    expiresAt,
  );
}

export async function findSession(directory: Database, sha256: string): Promise<string | undefined> {
  const sql = "SELECT identity FROM sessions WHERE sha256 = ? AND expires_at > ?";
  return (await select<{ identity: string }>(directory, sql, sha256, Date.now()))[0]?.identity;
}

export async function deleteSession(directory: Database, sha256: string): Promise<void> {
  await select(directory, "DELETE FROM sessions WHERE sha256 = ?", sha256);
}

export async function deleteExpiredSessions(directory: Database, now: number): Promise<void> {
  await select(
    directory,
    "DELETE FROM sessions WHERE sha256 IN (SELECT sha256 FROM sessions WHERE expires_at <= ? LIMIT 1000)",
    now,
  );
}

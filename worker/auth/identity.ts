// Who someone has proved to be, and what that lets them do now. Nothing is cached, so revoking takes effect at once.
import { timingSafeEqual } from "node:crypto";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { may, type ReaderRole, type Role } from "../roles.ts";
import { findKey, type KeyRow, membershipsOf, type WithDatabase } from "../store/credentials.ts";
import { openDirectory } from "../store/open.ts";
import { allProjects, type Project } from "../store/projects.ts";
import { sha256 } from "../text.ts";

const OWNER_KEY_LENGTH = 24;
export const KEY_PREFIX = "ctx_";

export type Identity =
  /** The hash ties it to the present owner's key. */
  | { type: "owner"; sha256: string }
  | { type: "key"; id: string }
  | { type: "person"; email: string; domain: string | null };

export interface Caller {
  /** Stands for the key or person in rate limits. */
  id: string;
  role: Role;
  project: Pick<Project, "name" | "database"> & Partial<Project>;
  /** Whether the request itself named the project. */
  namesProject?: boolean;
}

/** What an identity may read in one project, once signed in. */
export interface Access extends Caller {
  role: ReaderRole;
  /** The rows of `members` that admit a person, the one that decides the role first. */
  memberships: string[];
}

export const personId = (email: string): string => sha256(email).slice(0, 16);

export function ownerHash(env: Env): string {
  const key = env.CTXTRAIL_ADMIN_KEY?.trim() ?? "";
  if (key.length >= OWNER_KEY_LENGTH) return sha256(key);
  throw new ServiceError(
    "not_configured",
    `The service serves no data until its secret CTXTRAIL_ADMIN_KEY is set, to at least ${OWNER_KEY_LENGTH} characters.`,
  );
}

/** Whose key this is. Undefined if it is nobody's. */
export async function recogniseKey(env: Env, key: string): Promise<"owner" | WithDatabase<KeyRow> | undefined> {
  const hash = sha256(key);
  if (timingSafeEqual(Buffer.from(hash), Buffer.from(ownerHash(env)))) return "owner";
  return key.startsWith(KEY_PREFIX) ? findKey(openDirectory(env), "sha256", hash) : undefined;
}

export const callerOfKey = ({ id, role, project, database }: WithDatabase<KeyRow>): Caller => ({
  id,
  role,
  project: { name: project, database },
});

export async function accessOf(env: Env, identity: Identity): Promise<Access[]> {
  const directory = openDirectory(env);
  const owner = ownerHash(env);
  if (identity.type === "owner") {
    const projects = identity.sha256 === owner ? await allProjects(directory) : [];
    return projects
      .filter((project) => project.deleted_at === null)
      .map((project) => ({ id: "owner", role: "read", project, memberships: [] }));
  }
  if (identity.type === "key") {
    const key = await findKey(directory, "id", identity.id);
    if (!key || !may(key.role, "read traces")) return [];
    return [
      { ...callerOfKey(key), role: may(key.role, "read captured text") ? "read" : "read-redacted", memberships: [] },
    ];
  }

  const rows = await membershipsOf(directory, identity.email, identity.domain);
  return [...Map.groupBy(rows, (row) => row.project).values()].map((own) => {
    // A person's own entry overrides their domain's.
    const ranked = own.toSorted((a, b) => Number(b.subject === identity.email) - Number(a.subject === identity.email));
    const { role, project, database } = ranked[0]!;
    return {
      id: personId(identity.email),
      role,
      project: { name: project, database },
      memberships: ranked.map((row) => row.id),
    };
  });
}

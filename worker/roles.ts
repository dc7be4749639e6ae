import { ServiceError } from "./errors.ts";

export const KEY_ROLES = ["ingest", "read", "read-redacted", "admin"] as const;
export type KeyRole = (typeof KEY_ROLES)[number];

/** Signing in never gives more than reading. */
export const READER_ROLES = ["read", "read-redacted"] as const;
export type ReaderRole = (typeof READER_ROLES)[number];

export type Role = KeyRole | "owner";

const ALLOWED = {
  "send traces": ["ingest", "admin", "owner"],
  "read traces": ["read-redacted", "read", "admin", "owner"],
  "read captured text": ["read", "admin", "owner"],
  "manage a project": ["admin", "owner"],
  "make or delete projects": ["owner"],
} satisfies Record<string, Role[]>;

export type Action = keyof typeof ALLOWED;

export const may = (role: Role, action: Action): boolean => (ALLOWED[action] as Role[]).includes(role);

export function demand(role: Role, action: Action): void {
  if (may(role, action)) return;
  const [least] = ALLOWED[action];
  const remedy = least === "owner" ? "the owner's key" : `a key with the role ${least}`;
  throw new ServiceError("forbidden", `The role ${role} may not ${action}. Use ${remedy}.`);
}

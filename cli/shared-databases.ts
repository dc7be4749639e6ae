// The D1 databases that projects are spread over: `DB`, `SHARED_DB_2`, `SHARED_DB_3` and so on.
import { sharedBinding } from "../worker/env.ts";
import { LIMITS } from "../worker/limits.ts";
import { type Config, MIGRATIONS_FOLDER } from "./config.ts";
import { UserError } from "./terminal.ts";

const SHARED_BINDINGS = Array.from({ length: LIMITS.databases }, (_, index) => sharedBinding(index));

export const isSharedBinding = (binding: string): boolean => SHARED_BINDINGS.includes(binding);

/** Counts up to the highest number, since the Worker uses none that come after a missing one. */
export const sharedCount = (databases: { binding: string }[]): number =>
  SHARED_BINDINGS.findLastIndex((shared) => databases.some(({ binding }) => binding === shared)) + 1;

export interface DatabaseCounts {
  /** The value of `--databases`. */
  asked?: number;
  /** How many the service has had so far. */
  current: number;
}

/** Adds the shared databases that `config` does not list. An entry that it has stays as it is. */
export function withSharedDatabases(config: Config, { asked, current }: DatabaseCounts): Config {
  if (asked !== undefined && asked < current) {
    throw new UserError(
      `--databases ${asked} is fewer than the ${current} that the service has. A trace never moves to another database, so their number can only grow. Leave the flag out to keep ${current}.`,
    );
  }
  const listed = sharedCount(config.d1_databases);
  if (asked !== undefined && asked < listed) {
    throw new UserError(
      `--databases ${asked} is too few, because the configuration binds ${sharedBinding(listed - 1)}. Give at least ${listed}, or leave the flag out.`,
    );
  }
  const isListed = (binding: string): boolean => config.d1_databases.some((database) => database.binding === binding);
  const wanted = SHARED_BINDINGS.slice(0, asked ?? Math.max(current, listed));
  // Traces that have to stay in one jurisdiction must not leave it because the service grew.
  const jurisdiction = config.d1_databases.find(({ binding }) => binding === "DB")?.jurisdiction;
  const added = wanted
    .filter((binding) => !isListed(binding))
    .map((binding) => ({ binding, jurisdiction, migrations_dir: MIGRATIONS_FOLDER }));
  return { ...config, d1_databases: [...config.d1_databases, ...added] };
}

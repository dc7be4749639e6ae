// Decides which databases a deploy binds, and in how many uploads.
import type { Config } from "../config.ts";
import { isSharedBinding, sharedCount, withSharedDatabases } from "../shared-databases.ts";
import { UserError } from "../terminal.ts";
import type { LiveWorker } from "./live-worker.ts";
import { type ExistingDatabase, withNames } from "./storage.ts";

/** A database that is bound now may hold traces, so it stays bound for as long as it exists, whatever the file lists. */
function withLiveDatabases(config: Config, live: LiveWorker, existing: ExistingDatabase[]): Config {
  const unlisted = live.databases.filter(
    ({ binding }) => !config.d1_databases.some((each) => each.binding === binding),
  );
  const kept = unlisted.flatMap(({ binding, id }) => {
    const database = existing.find(({ uuid }) => uuid === id);
    if (database) return [{ binding, database_name: database.name, database_id: database.uuid }];
    if (!isSharedBinding(binding)) return [];
    throw new UserError(
      `The database that is bound as ${binding} is no longer in the account, so nothing was changed. Restore it from a backup, or accept the loss of its traces, and name the database that replaces it under that binding in your own wrangler.toml.`,
    );
  });
  return { ...config, d1_databases: [...config.d1_databases, ...kept] };
}

/** Another name is most likely from another deployment's file. Only an id says that a database is meant to be replaced. */
function checkNoneIsReplaced(config: Config, live: LiveWorker, existing: ExistingDatabase[]): void {
  for (const { binding, database_name: name, database_id: statedId } of config.d1_databases) {
    const boundId = live.databases.find((each) => each.binding === binding)?.id;
    const bound = existing.find(({ uuid }) => uuid === boundId);
    if (statedId || !bound || bound.name === name) continue;
    throw new UserError(
      `The Worker's ${binding} is the database ${bound.name}, and this configuration would put ${name} in its place, so nothing was changed. Pass the file that it was deployed with to --config, or set database_name = "${bound.name}". To replace it on purpose, give the new one's database_id.`,
    );
  }
}

export interface Situation {
  /** The value of `--databases`. */
  asked?: number;
  live?: LiveWorker;
  existing: ExistingDatabase[];
}

/**
 * The configurations to deploy, in order. Each one's databases are migrated before it is uploaded.
 *
 * The Worker starts to use added databases as soon as it is bound to them. Code that cannot run beside that is first
 * replaced by an upload that adds none.
 */
export function planStages(config: Config, { asked, live, existing }: Situation): Config[] {
  const current = sharedCount(live?.databases ?? []);
  const kept = live ? withLiveDatabases(config, live, existing) : config;
  const grown = withNames(withSharedDatabases(kept, { asked, current }));
  if (live) checkNoneIsReplaced(grown, live, existing);
  if (!live || live.canGrow) return [grown];

  const isAdded = (binding: string): boolean =>
    binding !== "DB" && isSharedBinding(binding) && !live.bindings.has(binding);
  const before = grown.d1_databases.filter(({ binding }) => !isAdded(binding));
  return before.length === grown.d1_databases.length ? [grown] : [{ ...grown, d1_databases: before }, grown];
}

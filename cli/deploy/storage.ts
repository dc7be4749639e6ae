// Left to itself, `wrangler deploy` makes a database only as it uploads the code, too late to migrate it first.
// And if that upload fails, the next one stops at the bucket and the namespace that the first left behind.
import * as z from "zod";
import type { Config } from "../config.ts";
import type { Account } from "./account.ts";
import type { LiveWorker } from "./live-worker.ts";

/** The name that wrangler gives a resource, so that a service first deployed with plain wrangler keeps its data. */
const defaultName = (config: Config, binding: string): string =>
  `${config.name}-${binding.toLowerCase().replaceAll("_", "-")}`;

/** wrangler reuses a database or a bucket that the configuration names. */
export const withNames = (config: Config): Config => ({
  ...config,
  d1_databases: config.d1_databases.map((database) =>
    database.database_id ? database : { database_name: defaultName(config, database.binding), ...database },
  ),
  r2_buckets: config.r2_buckets.map((bucket) => ({ bucket_name: defaultName(config, bucket.binding), ...bucket })),
});

/** A namespace can be reused only by its id, unless the Worker is bound to it already. */
export async function withNamespaceIds(account: Account, config: Config, live?: LiveWorker): Promise<Config> {
  if (config.kv_namespaces.every(({ binding, id }) => id || live?.bindings.has(binding))) return config;
  const step = {
    args: ["kv", "namespace", "list"],
    failure: "The KV namespaces could not be listed. Check the connection, and that your token may edit KV.",
  };
  const existing = await account.read(step, z.array(z.object({ id: z.string(), title: z.string() })));
  const kv_namespaces = config.kv_namespaces.map((namespace) => ({
    id: existing.find(({ title }) => title === defaultName(config, namespace.binding))?.id,
    ...namespace,
  }));
  return { ...config, kv_namespaces };
}

const databaseSchema = z.object({ uuid: z.string(), name: z.string() });
export type ExistingDatabase = z.output<typeof databaseSchema>;

export function listDatabases(account: Account): Promise<ExistingDatabase[]> {
  const step = {
    args: ["d1", "list", "--json"],
    failure: "The D1 databases could not be listed. Check the connection, and that your token may edit D1.",
  };
  return account.read(step, z.array(databaseSchema));
}

/** Creates those of `databases` that are missing, and migrates them all. */
export async function prepareDatabases(
  account: Account,
  databases: Config["d1_databases"],
  existing: ExistingDatabase[],
): Promise<void> {
  for (const { binding, database_name: name, database_id: id, jurisdiction } of databases) {
    if (!id && name && !existing.some((database) => database.name === name)) {
      console.log(`Creating the database ${name}…`);
      await account.run({
        args: ["d1", "create", name, ...(jurisdiction ? ["--jurisdiction", jurisdiction] : [])],
        failure: `The database ${name} could not be created. Check that your token may edit D1, and your plan's limit on databases.`,
      });
    }
    console.log(`Migrating ${binding}…`);
    await account.run({
      args: ["d1", "migrations", "apply", binding, "--remote"],
      failure: `${binding} could not be migrated, so the Worker was left as it is. Fix what wrangler reports above.`,
    });
  }
}

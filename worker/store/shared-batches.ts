import { setTimeout } from "node:timers/promises";
import type { Statement } from "./statement.ts";
import { execute, type ProjectDatabase, type Store } from "./store.ts";

interface Batch {
  statements: Statement[];
  results: Promise<D1Result[]>;
}

function sharingBatches(database: ProjectDatabase): ProjectDatabase {
  let waiting: Batch | undefined;

  function startBatch(): Batch {
    const statements: Statement[] = [];
    // Other work can add its statements until the event loop's next turn.
    const results = setTimeout(0).then(() => {
      waiting = undefined;
      return execute(database, statements);
    });
    return { statements, results };
  }

  return {
    ...database,
    async joinBatch(statements) {
      waiting ??= startBatch();
      const start = waiting.statements.length;
      waiting.statements.push(...statements);
      const results = await waiting.results;
      return results.slice(start, start + statements.length);
    },
  };
}

/**
 * A store that sends the transactions of concurrent work as one batch, which Cloudflare counts as one query. Each is still
 * all or nothing, but they fail together, so this is for work that is done again if it fails.
 */
export const withSharedBatches = (store: Store): Store => ({
  ...store,
  databases: store.databases.map(sharingBatches),
});

import { setTimeout } from "node:timers/promises";
import type { Statement } from "./statement.ts";
import { execute, type Store } from "./store.ts";

interface Batch {
  statements: Statement[];
  results: Promise<D1Result[]>;
}

/**
 * A store that sends the transactions of concurrent work as one batch, which Cloudflare counts as one query. Each is still
 * all or nothing, but they fail together, so this is for work that is done again if it fails.
 */
export function withSharedBatches(store: Store): Store {
  let waiting: Batch | undefined;

  function startBatch(): Batch {
    const statements: Statement[] = [];
    // Other work can add its statements until the event loop's next turn.
    const results = setTimeout(0).then(() => {
      waiting = undefined;
      return execute(store, statements);
    });
    return { statements, results };
  }

  return {
    ...store,
    async joinBatch(statements) {
      waiting ??= startBatch();
      const start = waiting.statements.length;
      waiting.statements.push(...statements);
      const results = await waiting.results;
      return results.slice(start, start + statements.length);
    },
  };
}

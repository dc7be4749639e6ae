import { setTimeout } from "node:timers/promises";
import type { Statement } from "./statement.ts";
import { execute, type Store } from "./store.ts";

/**
 * A store that sends the transactions of concurrent work as one, which Cloudflare counts as one query. Each is still all
 * or nothing, but they fail together, so this is for work that is done again if it fails.
 */
export function gathering(store: Store): Store {
  let open: { statements: Statement[]; results: Promise<D1Result[]> } | undefined;
  async function send(statements: Statement[]): Promise<D1Result[]> {
    await setTimeout(0);
    open = undefined;
    return execute(store, statements);
  }
  return {
    ...store,
    async gather(own) {
      const statements = open?.statements ?? [];
      const { results } = (open ??= { statements, results: send(statements) });
      const end = statements.push(...own);
      return (await results).slice(end - own.length, end);
    },
  };
}

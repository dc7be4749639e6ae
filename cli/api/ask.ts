// Asks one of the service's queries by name. Its definition gives the route, the method and the lists to join.
import { setTimeout as sleep } from "node:timers/promises";
import type { ArgumentName, QueryName, ResultOf } from "../../worker/queries/registry.ts";
import { UserError } from "../terminal.ts";
import { type Api, type Arguments, pathSegment } from "./client.ts";
import { appendList, holdsStub } from "./pages.ts";
import type { QueryFacts } from "./query-facts.ts";
import { queryNamed } from "./registry.ts";

const PAGE_BYTES = 4 * 2 ** 20;
/** Each call does a share of the analysis. The longest trace takes far fewer. */
const CATCH_UP_CALLS = 200;
/** A busy project always has traces that wait. Its answer is taken once this many calls have not made them fewer. */
const CALLS_WITHOUT_PROGRESS = 20;

/** The service checks the values, and takes each as text too. So an option is passed on as it was typed. */
export type ArgumentsOf<Name extends QueryName> = { [Argument in ArgumentName<Name>]?: unknown };

/** What says whether a result is complete. */
interface Page {
  analysis?: "pending";
  waiting_traces?: number;
  truncated?: boolean;
  next_cursor?: string | null;
  continuation_cursor?: string | null;
}

function definitionOf(name: QueryName): QueryFacts {
  const query = queryNamed(name);
  if (!query) throw new Error(`The registry has no query ${name}.`);
  return query;
}

/** One page, as far as analysis has got. */
export async function askOnce<Name extends QueryName>(
  api: Api,
  name: Name,
  args: ArgumentsOf<Name>,
): Promise<ResultOf<Name>> {
  const { route, takesBody } = definitionOf(name);
  const others: Arguments = { ...args };
  let path = route;
  for (const [placeholder] of route.matchAll(/:\w+/g)) {
    const argument = placeholder.slice(1);
    path = path.replace(placeholder, pathSegment(others[argument] as string | number));
    delete others[argument];
  }
  return api.json(path, takesBody ? { method: "POST", body: others, repeatable: true } : { query: others });
}

/** One large page, asked for again until analysis has finished. An answer that counts its waiting traces may have some left. */
export async function askForPage<Name extends QueryName>(
  api: Api,
  name: Name,
  args: ArgumentsOf<Name>,
): Promise<ResultOf<Name>> {
  let fewest = { waiting: Infinity, call: 0 };
  for (let call = 0; call < CATCH_UP_CALLS; call++) {
    const page = await askOnce(api, name, { max_bytes: PAGE_BYTES, ...args });
    const { analysis, waiting_traces: waiting } = page as Page;
    if (analysis !== "pending") return page;
    if (waiting !== undefined && waiting < fewest.waiting) fewest = { waiting, call };
    if (waiting !== undefined && call - fewest.call >= CALLS_WITHOUT_PROGRESS) return page;
    if (call === 1) console.error("Waiting for the analysis to finish…");
    await sleep(Math.min(call * 20, 250));
  }
  throw new UserError("The service has not finished its analysis. Run the command again to go on.");
}

/** The whole result, with its pages joined. No further page is read once the result `isEnough`. */
export async function ask<Name extends QueryName>(
  api: Api,
  name: Name,
  args: ArgumentsOf<Name>,
  isEnough: (result: ResultOf<Name>) => boolean = () => false,
): Promise<ResultOf<Name>> {
  const { pagedLists } = definitionOf(name);
  const result = await askForPage(api, name, args);
  const joined = result as Page;
  const cursorField = "continuation_cursor" in joined ? "continuation_cursor" : "next_cursor";
  if (!joined[cursorField]) return result;

  while (joined[cursorField] && !isEnough(result)) {
    const page = (await askForPage(api, name, { ...args, cursor: joined[cursorField] })) as Page;
    for (const list of pagedLists) appendList(joined, page, list.split("."));
    joined[cursorField] = page[cursorField];
  }
  // The first page was called truncated because others followed it. The whole is so only if it holds a stub.
  if (joined.truncated) joined.truncated = holdsStub(joined);
  return result;
}

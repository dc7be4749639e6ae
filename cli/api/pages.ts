// Reads a query to its end: through every cursor, and past every answer that analysis left partial.
import { setTimeout as sleep } from "node:timers/promises";
import { UserError } from "../terminal.ts";
import type { Api, Arguments } from "./client.ts";
import type { Page } from "./results.ts";

const PAGE_BYTES = 4 * 2 ** 20;
/** Each call does a share of the analysis. The longest trace takes far fewer. */
const CATCH_UP_CALLS = 200;

export interface Query {
  path: string;
  args?: Arguments;
  /** Sends the arguments as a body. */
  post?: true;
}

export async function readPage<Result extends Page>(api: Api, { path, args, post }: Query): Promise<Result> {
  const sized = { max_bytes: PAGE_BYTES, ...args };
  for (let call = 0; call < CATCH_UP_CALLS; call++) {
    const page = await api.json<Result>(
      path,
      post ? { method: "POST", body: sized, repeatable: true } : { query: sized },
    );
    if (page.analysis !== "pending") return page;
    if (call === 1) console.error("Waiting for the analysis to finish…");
    await sleep(Math.min(call * 20, 250));
  }
  throw new UserError("The service has not finished its analysis. Run the command again to go on.");
}

type Holder = Record<string, unknown> | null | undefined;

/** Adds the list or map at a dotted path of `page` to that of `whole`. */
function append(whole: Holder, page: Holder, [field = "", ...rest]: string[]): void {
  const more = page?.[field];
  if (!whole || more == null) return;
  if (rest.length > 0) return append(whole[field] as Holder, more as Holder, rest);
  const before = whole[field] as object | undefined;
  whole[field] = Array.isArray(more) ? [before ?? [], more].flat() : { ...before, ...more };
}

/** One result from all the pages. `lists` names the fields that the service divides among them. */
export async function readAll<Result extends Page>(api: Api, query: Query, ...lists: string[]): Promise<Result> {
  const whole = await readPage<Result>(api, query);
  const field = "continuation_cursor" in whole ? "continuation_cursor" : "next_cursor";
  while (whole[field]) {
    const page = await readPage<Result>(api, { ...query, args: { ...query.args, cursor: whole[field] } });
    for (const list of lists) append(whole as Holder, page as Holder, list.split("."));
    whole[field] = page[field];
    // A page is also called truncated for having a successor, so only the stubs themselves tell.
    if (!whole[field] && whole.truncated) whole.truncated = /"stub":"(too large|use read)/.test(JSON.stringify(whole));
  }
  return whole;
}

// The options --limit and --all, for a list about the whole project. Grouped by user, say, one can have very many items.
import type { Command } from "commander";
import { note } from "../output/present.ts";
import { positive } from "./options.ts";

export interface Limit {
  limit: number;
  all?: boolean;
}

export const withLimit = (command: Command, usual: number): Command =>
  command.option("-n, --limit <number>", "how many", positive, usual).option("--all", "list every one");

export const limitOf = ({ limit, all }: Limit): number => (all ? Infinity : limit);

/** Cuts a result's list to the limit. The cursor goes too, since it would lead past the items that were cut. */
export function keepFirst(result: { next_cursor?: string | null }, items: unknown[], limit: number): void {
  if (items.length <= limit) return;
  items.length = limit;
  delete result.next_cursor;
}

/** Call it with a result that `keepFirst` has been given. */
export function noteIfCut(result: { next_cursor?: string | null }): void {
  if (result.next_cursor !== null) note("There are more. Raise --limit, or give --all.");
}

// What the routes of the viewer's pages share.
import type { Context } from "hono";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import type { QueryContext } from "../queries/support/query-context.ts";
import type { Filters } from "../viewer/forms.tsx";
import type { Site } from "../viewer/layout.tsx";

export interface Viewer {
  Bindings: Env;
  Variables: { site: Site; queries: QueryContext };
}

export const PAGE_BYTES = 400_000;

export const filtersOf = (c: Context<Viewer>, ...names: string[]): Filters =>
  Object.fromEntries(names.map((name) => [name, c.req.query(name)?.trim() || undefined]));

/** A form gives one key and its value. */
export function metadataFilter(text: string | undefined): Record<string, string> | undefined {
  if (text === undefined) return undefined;
  const equals = text.indexOf("=");
  if (equals < 1) throw new ServiceError("invalid_argument", "Give the metadata as in customer=c_81.");
  return { [text.slice(0, equals).trim()]: text.slice(equals + 1).trim() };
}

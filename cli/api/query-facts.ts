// What the CLI needs of each query's definition. The registry brings its schemas and all of the analysis with it, and is
// slow to load. So scripts/build.mjs runs this module, and bundles its exports as JSON in its place. Export only data.
import { QUERIES } from "../../worker/queries/registry.ts";
import type { Query } from "../../worker/queries/support/define-query.ts";

export type QueryFacts = Pick<Query, "name" | "route" | "takesBody" | "command" | "pagedLists">;

export const QUERY_FACTS: QueryFacts[] = QUERIES.map(({ name, route, takesBody, command, pagedLists }) => ({
  name,
  route,
  takesBody,
  command,
  pagedLists,
}));

import { QUERY_FACTS, type QueryFacts } from "./query-facts.ts";

/** Undefined for a name that only a newer service knows. */
export const queryNamed = (name: string): QueryFacts | undefined => QUERY_FACTS.find((query) => query.name === name);

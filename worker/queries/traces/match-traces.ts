// Finds the traces that the filters of list_traces ask for.
import { ServiceError } from "../../errors.ts";
import { asText, type JsonObject } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { argument, phrase } from "../../phrase.ts";
import { DERIVED_KINDS, healthLabel, type Label, namedLabel } from "../../store/labels.ts";
import type { ListedTrace, ListFilter, ListPosition } from "../../store/list-filter.ts";
import { listTraces, searchTraces } from "../../store/listing.ts";
import type { Store } from "../../store/store.ts";
import { clip } from "../../text.ts";
import { LIST_START } from "../support/period.ts";

const MAX_FILTER_KEYS = 10;
/** How many traces one call looks through for part of an id or value. */
export const SEARCHED_TRACES = 2000;

/** How a query is matched against ids and values. These are numbers because a cursor's position holds them. */
export const MATCHING = { whole: 0, inPart: 1 };

interface LabelFilters {
  metadata?: JsonObject;
  tags?: JsonObject;
  agent_name?: string;
  has_anomalies?: boolean;
  version?: string;
  problem_id?: string;
  finding_type?: string;
  feedback?: string;
}

/** The labels that a trace must have. Those that are likely to be rare come first, since a search walks by the first. */
export function labelsFor(filters: LabelFilters): Label[] {
  const metadata = [...Object.entries(filters.metadata ?? {}), ...Object.entries(filters.tags ?? {})];
  if (metadata.length > MAX_FILTER_KEYS) {
    throw new ServiceError(
      "invalid_argument",
      phrase`${argument("metadata")} can have at most ${MAX_FILTER_KEYS} keys. Use fewer.`,
    );
  }
  const labels = metadata.map(([key, value]): Label => ({
    kind: "metadata",
    key: clip(key, LIMITS.idLength),
    value: clip(asText(value), LIMITS.metadataValueLength),
  }));
  const { problem_id: problem, finding_type: finding, version, feedback } = filters;
  for (const [kind, name] of [
    ["problem", problem],
    ["feedback", feedback],
    ["finding", finding],
    ["version", version],
  ] as const) {
    if (name !== undefined) labels.push(namedLabel(kind, name));
  }
  if (filters.has_anomalies) labels.push(healthLabel(true));
  if (filters.agent_name !== undefined) labels.push({ kind: "agent", key: filters.agent_name, value: "" });
  if (filters.has_anomalies === false) labels.push(healthLabel(false));
  return labels;
}

interface Search {
  filter: ListFilter;
  query: string | undefined;
  limit: number;
  /** How the earlier pages matched, which this one keeps to. Undefined on the first. */
  matching: number | undefined;
  /** What `isValueInUse` says of the query, if the caller has asked already. */
  isWholeValue: boolean | undefined;
}

export interface Matches {
  found: ListedTrace[];
  matching: number;
  /** Where a search for part of a value stopped, if it left traces unsearched. */
  next?: ListPosition;
}

const wholeValue = (query: string): Label => ({ kind: "id", key: "", value: query });

/** Whether any trace of the project has this as its id or as a metadata value. */
export async function isValueInUse(store: Store, value: string): Promise<boolean> {
  const traces = await listTraces(store, { labels: [wholeValue(value)], since: 0, after: LIST_START }, 1);
  return traces.length > 0;
}

/** The filter for the traces that a listing is about, whatever their analysis turns out to be. */
export function beforeAnalysis(filter: ListFilter, value: string | undefined): ListFilter {
  const labels = filter.labels.filter(({ kind }) => !DERIVED_KINDS.includes(kind));
  if (value !== undefined) labels.push(wholeValue(value));
  return { ...filter, labels };
}

/** Whole values come first, from the index. Traces are searched for part of one only when the project has none. */
export async function matchTraces(store: Store, search: Search): Promise<Matches> {
  const { filter, query, limit, matching, isWholeValue } = search;
  if (query === undefined) return { found: await listTraces(store, filter, limit), matching: MATCHING.whole };
  const mayBeWhole = matching === undefined ? isWholeValue !== false : matching === MATCHING.whole;
  if (mayBeWhole) {
    const found = await listTraces(store, { ...filter, labels: [wholeValue(query), ...filter.labels] }, limit);
    // The other filters may leave out every trace of customer c_5. That is no reason to list those of c_56.
    const isWhole =
      found.length > 0 || matching === MATCHING.whole || isWholeValue || (await isValueInUse(store, query));
    if (isWhole) return { found, matching: MATCHING.whole };
  }
  return { ...(await searchTraces(store, filter, query, SEARCHED_TRACES)), matching: MATCHING.inPart };
}

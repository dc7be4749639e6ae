// The period of last activity that a listing of traces covers.

import { ServiceError } from "../../errors.ts";
import { argument, phrase } from "../../phrase.ts";
import type { ListFilter, ListPosition } from "../../store/list-filter.ts";

/** The list runs from the most recently active trace backwards, so this is before all of them. */
export const LIST_START: ListPosition = [Number.MAX_SAFE_INTEGER, 0];

/** The part of a list's filter that keeps to the period. Both ends are inclusive. */
export function periodFilter({
  since = 0,
  until,
}: {
  since?: number;
  until?: number;
}): Pick<ListFilter, "since" | "after"> {
  if (until === undefined) return { since, after: LIST_START };
  if (since > until)
    throw new ServiceError("invalid_argument", phrase`${argument("since")} is after ${argument("until")}. Swap them.`);
  return { since, after: [until + 1, 0] };
}

// How the check of a trace and the check of a release show the result of each rule.
import type { Renderings } from "../paging/renderings.ts";
import { countBeyond } from "./results.ts";

const LISTED_DETAILS = 20;

type Shown<Assertion> = Assertion & { passed: boolean; more_details: number | undefined };

/** With its first details, or on a small page with only their number. */
export const assertionRenderings = <Assertion extends { details: unknown[] }>(
  assertion: Assertion,
  passed: boolean,
): Renderings<Shown<Assertion>> =>
  [LISTED_DETAILS, 0].map((most) => () => ({
    ...assertion,
    passed,
    details: assertion.details.slice(0, most),
    more_details: countBeyond(assertion.details.length, most),
  }));

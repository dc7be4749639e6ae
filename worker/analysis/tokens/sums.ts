// Sums in which unknown stays unknown, and is never taken for zero.
import type { Usage } from "../../formats/types.ts";
import type { Price } from "./pricing.ts";

/** The sum of what is known. Null if nothing is. */
export function sumKnown(values: (number | null | undefined)[]): number | null {
  const known = values.filter((value) => value != null);
  return known.length > 0 ? known.reduce((a, b) => a + b) : null;
}

/** What a call cost in US dollars, input and output together. */
export const dollarsOf = ({ cost }: Price): number | null => (cost ? cost.input + cost.output : null);

/** Of the calls that report cached tokens: those, and all their input. */
export function cachedTokensOf(calls: { usage: Usage }[]): [read: number, sent: number] {
  const reporting = calls.map(({ usage }) => usage).filter(({ cacheRead }) => cacheRead !== null);
  const read = sumKnown(reporting.map((usage) => usage.cacheRead)) ?? 0;
  const sent = sumKnown(reporting.map((usage) => usage.prompt)) ?? 0;
  return [read, sent];
}

// Numbers as the pages write them. Unknown is a dash, never zero.
import { formatNumber } from "../text.ts";

type Amount = number | null | undefined;
export const UNKNOWN = "–";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

export const whole = (value: Amount): string => (value == null ? UNKNOWN : formatNumber(value));
export const short = (value: number): string => compact.format(value);
export const percent = (share: Amount): string =>
  share == null ? UNKNOWN : share > 0 && share < 0.005 ? "< 1%" : `${Math.round(100 * share)}%`;
export const score = (value: Amount): string => value?.toFixed(2) ?? UNKNOWN;

export function money(dollars: Amount): string {
  if (dollars == null) return UNKNOWN;
  return dollars > 0 && dollars < 0.0001 ? "< $0.0001" : `$${dollars.toFixed(dollars > 0 && dollars < 1 ? 4 : 2)}`;
}

export const duration = (ms: Amount): string =>
  ms == null ? UNKNOWN : ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;

/** A name from the API, such as `dropped_message`, as words. */
export const words = (name: string): string => name.replaceAll("_", " ");

export const heading = (name: string): string => words(name).replace(/^./, (letter) => letter.toUpperCase());

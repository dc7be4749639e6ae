// Numbers as people read them, in messages, in the viewer and in the CLI.

/** Null and undefined are unknown. They are written as a dash, never as zero. */
type Amount = number | null | undefined;

export const UNKNOWN = "–";

/** With commas between the thousands. */
export const formatNumber = (value: number): string => String(value).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (count: number, noun: string): string =>
  `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounded to a whole number. */
export const whole = (value: Amount): string => (value == null ? UNKNOWN : formatNumber(Math.round(value)));

export const signed = (value: number): string => (value > 0 ? "+" : "") + whole(value);

/** As in `1.2K`, for the axis of a chart. */
export const short = (value: number): string =>
  value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

export const score = (value: Amount): string => value?.toFixed(2) ?? UNKNOWN;

/** A share that is above zero is never rounded to 0%. */
export function percent(share: Amount): string {
  if (share == null) return UNKNOWN;
  if (share > 0 && share < 0.005) return "< 1%";
  return `${Math.round(100 * share)}%`;
}

/** One model call often costs less than a cent, so amounts under a dollar get four decimals. */
export function money(dollars: Amount): string {
  if (dollars == null) return UNKNOWN;
  if (dollars > 0 && dollars < 0.0001) return "< $0.0001";
  const decimals = dollars > 0 && dollars < 1 ? 4 : 2;
  return `$${dollars.toFixed(decimals)}`;
}

/** Marks a written total as a lower bound, if it leaves steps out. */
export const atLeast = (total: string, stepsLeftOut: number | undefined): string =>
  stepsLeftOut && total !== UNKNOWN ? `≥ ${total.replace(/^< .*/, "$$0")}` : total;

/** Whether `atLeast` marks one of a trace's totals. */
export const hasPartialTotal = (trace: {
  total_tokens: Amount;
  total_cost_usd: Amount;
  steps_without_usage?: number;
  steps_without_cost?: number;
}): boolean =>
  (trace.total_tokens != null && trace.steps_without_usage !== undefined) ||
  (trace.total_cost_usd != null && trace.steps_without_cost !== undefined);

/** What the mark of `atLeast` means. */
export const AT_LEAST_NOTE = "≥ marks a total that leaves out steps whose usage or price is unknown.";

export function duration(ms: Amount): string {
  if (ms == null) return UNKNOWN;
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

export function byteSize(bytes: number): string {
  if (bytes < 1e3) return `${Math.round(bytes)} B`;
  if (bytes < 1e6) return `${(bytes / 1e3).toFixed(1)} kB`;
  if (bytes < 1e9) return `${(bytes / 1e6).toFixed(1)} MB`;
  return `${(bytes / 1e9).toFixed(1)} GB`;
}

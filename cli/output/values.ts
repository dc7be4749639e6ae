// Numbers, times and names as people read them. What is unknown is a dash, never a zero.
import { paint, type Style } from "./layout.ts";

type Amount = number | null | undefined;

const UNKNOWN = "–";
const SEVERITIES: Record<string, Style> = { high: "red", critical: "red", medium: "yellow", warning: "yellow" };

export const number = (value: Amount): string =>
  value == null ? UNKNOWN : String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");

export const signed = (value: number): string => (value > 0 ? "+" : "") + number(value);

export const plural = (count: number, noun: string): string => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const percent = (share: Amount): string =>
  share == null ? UNKNOWN : share > 0 && share < 0.005 ? "<1%" : `${Math.round(share * 100)}%`;

export const score = (value: Amount): string => value?.toFixed(2) ?? UNKNOWN;

export const dollars = (cost: Amount): string =>
  cost == null ? UNKNOWN : cost > 0 && cost < 0.00005 ? "<$0.0001" : `$${cost.toFixed(cost >= 1 ? 2 : 4)}`;

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 3);
  return `${(size / 1000 ** power).toFixed(power === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB"][power]}`;
}

export const duration = (ms: number): string => (ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`);

/** In the local zone, to the minute. */
export function time(iso: string): string {
  const date = new Date(iso);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}

export const bySeverity = (severity: string, text = severity): string => paint(SEVERITIES[severity] ?? "blue", text);

export const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

export const pairs = (values: Record<string, unknown>): string =>
  Object.entries(values)
    .map(([key, value]) => `${key}=${asText(value)}`)
    .join(" ");

/** A word as a shell has to be given it. */
export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

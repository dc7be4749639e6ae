import { sortedJson } from "./hash.ts";
import type { LoneCall, Snapshot, SnapshotDiff } from "./types.ts";

const WIDTH = 160;
const LEAD_IN = 40;
const LISTED = 30;

/** JSON escapes most control characters. The rest could drive a terminal too. */
const inert = (text: string): string =>
  text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

const excerpt = (text: string, from = 0): string =>
  inert(`${from > 0 ? "…" : ""}${text.slice(from, from + WIDTH)}${text.length > from + WIDTH ? "…" : ""}`);

const describeCall =
  (sign: string) =>
  ({ path, value }: LoneCall) =>
    `${sign} ${path} ${excerpt(`${value.name}(${sortedJson(value.args)})`)}`;

/** Each change as text for a terminal. Long values are shown from where they part. */
export function describeChanges({ changes, additions, removals }: SnapshotDiff): string[] {
  return changes.flatMap(({ path, from, to }) => {
    if (path === "tools[].name") return [...removals.map(describeCall("-")), ...additions.map(describeCall("+"))];
    const [was, now] = [sortedJson(from), sortedJson(to)];
    let same = 0;
    while (same < was.length && was[same] === now[same]) same++;
    const start = same < WIDTH - LEAD_IN ? 0 : same - LEAD_IN;
    return `${path}\n  - ${excerpt(was, start)}\n  + ${excerpt(now, start)}`;
  });
}

/** The text of a snapshot's file. */
export const formatSnapshot = (snapshot: Snapshot): string => `${JSON.stringify(snapshot, null, 2)}\n`;

export function formatDiff(found: SnapshotDiff): string {
  const entries = describeChanges(found).map((entry) => entry.replace(/^/gm, "  "));
  const more = entries.length > LISTED ? [`  and ${entries.length - LISTED} more`] : [];
  return [found.status, ...entries.slice(0, LISTED), ...more].join("\n");
}

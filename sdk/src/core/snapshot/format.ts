import { sortedJson } from "./hash.ts";
import type { LoneCall, Snapshot, SnapshotDiff } from "./types.ts";

const EXCERPT_LENGTH = 160;
/** How much of what two long values have in common is shown before their first difference. */
const LEAD_IN = 40;
const MAX_LISTED_CHANGES = 30;

/** JSON escapes most control characters. The rest could drive a terminal too. */
const inert = (text: string): string =>
  text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

const excerpt = (text: string, from = 0): string =>
  inert(
    `${from > 0 ? "…" : ""}${text.slice(from, from + EXCERPT_LENGTH)}${text.length > from + EXCERPT_LENGTH ? "…" : ""}`,
  );

const describeCall =
  (sign: string) =>
  ({ path, value }: LoneCall) =>
    `${sign} ${path} ${excerpt(`${value.name}(${sortedJson(value.args)})`)}`;

/** Each change as text for a terminal. Long values are shown from near their first difference. */
export function describeChanges({ changes, additions, removals }: SnapshotDiff): string[] {
  return changes.flatMap(({ path, from, to }) => {
    if (path === "tools[].name") return [...removals.map(describeCall("-")), ...additions.map(describeCall("+"))];
    const was = sortedJson(from);
    const now = sortedJson(to);
    let same = 0;
    while (same < was.length && was[same] === now[same]) same++;
    const start = same < EXCERPT_LENGTH - LEAD_IN ? 0 : same - LEAD_IN;
    return `${path}\n  - ${excerpt(was, start)}\n  + ${excerpt(now, start)}`;
  });
}

/** The text of a snapshot's file. */
export const formatSnapshot = (snapshot: Snapshot): string => `${JSON.stringify(snapshot, null, 2)}\n`;

export function formatDiff(found: SnapshotDiff): string {
  const entries = describeChanges(found).map((entry) => entry.replace(/^/gm, "  "));
  const more = entries.length > MAX_LISTED_CHANGES ? [`  and ${entries.length - MAX_LISTED_CHANGES} more`] : [];
  return [found.status, ...entries.slice(0, MAX_LISTED_CHANGES), ...more].join("\n");
}

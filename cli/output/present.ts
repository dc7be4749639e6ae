// Every result is printed here, so that no command has to remember that captured text is hostile.
import { styleText } from "node:util";
import type { Page } from "../api/results.ts";
import { reword } from "../api/wording.ts";
import { inert, inertLines } from "../terminal.ts";
import { dim, flatten, hanging, type Lines } from "./layout.ts";

export function defuse<Value>(value: Value): Value {
  if (typeof value === "string") return inertLines(value) as Value;
  if (Array.isArray(value)) return value.map(defuse) as Value;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [inert(key), defuse(each)])) as Value;
}

/** JSON leaves some control characters as they are. Their escapes are JSON's own, so the value stays the same. */
export const printJson = (value: unknown): void => console.log(inertLines(JSON.stringify(value, null, 2)));

/** An aside, which stays out of a pipe. */
export const note = (text: string): void =>
  console.error(styleText("dim", hanging("", inertLines(text)), { stream: process.stderr }));

export function present<Result extends object>(
  { json }: { json?: boolean },
  result: Result,
  render: (result: Result) => Lines,
): void {
  if (json) return printJson(result);
  const shown = defuse(result);
  const { notes = [], viewer_url: url } = shown as Page;
  const lines = flatten([render(shown), url !== undefined && ["", `${dim("View")} ${url}`]]);
  if (lines.length > 0) console.log(lines.join("\n"));
  for (const text of notes) note(reword(text));
}

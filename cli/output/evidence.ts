import { inert } from "../terminal.ts";
import { dim, hanging, type Lines, paint } from "./layout.ts";

/** The excerpts that show what changed, beneath a finding or a cause of a cache break. */
export function beforeAndAfter({ before, after }: { before?: string; after?: string }): Lines {
  if (before === undefined) {
    // With nothing before it, `after` is what a finding quotes, such as a provider's error.
    return after !== undefined && hanging(`  ${dim("text")} `, inert(after));
  }
  return [
    hanging(`  ${dim("was")}  `, paint("red", inert(before))),
    after !== undefined && hanging(`  ${dim("now")}  `, paint("green", inert(after))),
  ];
}

// What a finding quotes and measures, so that a reader can check it.
import { characterStart, excerpt } from "../../text.ts";
import type { CutStrategy } from "../text/cuts.ts";
import { commonPrefix } from "../text/similarity.ts";

/** Where a fault is and how large. `tool`, `tools`, `before` and `after` are captured text. */
export interface Evidence {
  /** In the step's request. For content that is gone, in the request of `compared_with_step`. */
  path?: string;
  compared_with_step?: number;
  tool?: string;
  tools?: string[];
  tag?: string;
  /** The id of the recorded tool call. */
  tool_call?: string;
  strategy?: CutStrategy;
  /** The first character that differs. */
  offset?: number;
  bytes_before?: number;
  bytes_after?: number;
  /** An estimate of the tokens that the fault concerns. */
  tokens?: number;
  messages?: number;
  before?: string;
  after?: string;
}

export const SNIPPET_LENGTH = 120;
/** How much of a snippet comes before the place that it shows. */
const LEAD_IN = 30;

/** The text around the place `at`. */
export const quoteAt = (text: string, at: number): Pick<Evidence, "offset" | "after"> => ({
  offset: at,
  after: excerpt(text, at - LEAD_IN, SNIPPET_LENGTH),
});

/** Both texts around the first place where they part, from `fromBefore` and `fromAfter` on. */
export function contrast(
  before: string,
  after: string,
  fromBefore = 0,
  fromAfter = 0,
): Pick<Evidence, "offset" | "before" | "after"> {
  const same = commonPrefix(before, after, fromBefore, fromAfter);
  const offset = characterStart(after, fromAfter + same);
  const around = (text: string, at: number): string => excerpt(text, at - LEAD_IN, SNIPPET_LENGTH);
  return { offset, before: around(before, offset + fromBefore - fromAfter), after: around(after, offset) };
}

// Token counts for what providers do not count for us.
import { estimateTokenCount } from "tokenx";
import type { Block } from "../../formats/types.ts";

const SAMPLES = 32;
const SAMPLE_LENGTH = 2048;

/** A long text is judged from samples spread evenly through it. */
export function estimateTokens(text: string): number {
  if (text.length <= SAMPLES * SAMPLE_LENGTH) return estimateTokenCount(text);
  let tokens = 0;
  for (let sample = 0; sample < SAMPLES; sample++) {
    const from = Math.floor((sample * text.length) / SAMPLES);
    tokens += estimateTokenCount(text.slice(from, from + SAMPLE_LENGTH));
  }
  return Math.round((tokens * text.length) / (SAMPLES * SAMPLE_LENGTH));
}

const LABEL_OF_ROLE = { system: "system", user: "user", assistant: "history", tool: "tool_output", other: "other" };

/** What a block is there for. */
export const labelOf = (block: Block): string =>
  block.kind === "tool_schema" ? "tool_schema" : LABEL_OF_ROLE[block.role];

/** Whole numbers in proportion to `weights` that add up to exactly `total`. Weights that are all 0 count as equal. */
export function apportion(total: number, weights: number[]): number[] {
  const sum = weights.reduce((a, b) => a + b, 0);
  const shares: number[] = [];
  let weightSoFar = 0;
  let givenSoFar = 0;
  for (const [index, weight] of weights.entries()) {
    weightSoFar += weight;
    const fractionSoFar = sum > 0 ? weightSoFar / sum : (index + 1) / weights.length;
    // The running total is rounded, and not each share, so that rounding errors cannot add up.
    const given = Math.round(total * fractionSoFar);
    shares.push(given - givenSoFar);
    givenSoFar = given;
  }
  return shares;
}

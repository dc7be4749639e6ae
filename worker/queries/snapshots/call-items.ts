import * as z from "zod";
import type { SnapshotCall } from "../../../sdk/src/core/snapshot/types.ts";
import { asText } from "../../formats/json.ts";
import { byteLength, clip } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { captured, count } from "../support/results.ts";
import { itemForms } from "../paging/stubs.ts";
import { nextStep, phrase, tool } from "../../phrase.ts";

export const callSchema = z.object({
  name: captured,
  args: z.unknown(),
  result_hash: captured.optional(),
  error: z.unknown().optional(),
  group: count.optional().describe("Neighbours with one number ran in parallel."),
});

/** A value, then stubs for it. `step` is where a stored trace has it whole. */
export function shortened(value: unknown, step?: number): Forms<unknown> {
  const advice = step === undefined ? "" : nextStep(phrase`: see ${tool("get_step_context")}, step ${step}`);
  const stub = (length: number): object => ({
    stub: phrase`too large for a page${advice}`,
    bytes: byteLength(asText(value)),
    preview: clip(asText(value), length),
  });
  return [() => value, () => stub(200), () => stub(20)];
}

/** Results are left to their hashes. */
export const callForms = (
  { name, args, result_hash, error, group }: SnapshotCall,
  step?: number,
): Forms<z.output<typeof callSchema>> =>
  itemForms([shortened(args, step), shortened(error, step)], ([shownArgs, shownError]) => ({
    name: clip(name, 200),
    args: shownArgs,
    result_hash: result_hash && clip(result_hash, 200),
    error: shownError,
    group,
  }));

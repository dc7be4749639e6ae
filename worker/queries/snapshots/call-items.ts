import * as z from "zod";
import type { SnapshotCall } from "../../../sdk/src/core/snapshot/types.ts";
import { asText } from "../../formats/json.ts";
import { nextStep, phrase, tool } from "../../phrase.ts";
import { byteLength, clip } from "../../text.ts";
import { combineRenderings, type Renderings, type ValueRenderings } from "../paging/renderings.ts";
import { capturedText, count } from "../support/results.ts";

export const callSchema = z.object({
  name: capturedText,
  args: z.unknown(),
  result_hash: capturedText.optional(),
  error: z.unknown().optional(),
  group: count.optional().describe("Neighbours with one number ran in parallel."),
});

/** A value, then stubs for it. `step` is where a stored trace has it whole. */
export function shortened(value: unknown, step?: number): ValueRenderings {
  const advice = step === undefined ? "" : nextStep(phrase`: see ${tool("get_step_context")}, step ${step}`);
  const stub = (length: number): object => ({
    stub: phrase`too large for a page${advice}`,
    bytes: byteLength(asText(value)),
    preview: clip(asText(value), length),
  });
  return [() => value, () => stub(200), () => stub(20)];
}

/** A call's result is shown only as its hash. */
export const callRenderings = (
  { name, args, result_hash, error, group }: SnapshotCall,
  step?: number,
): Renderings<z.output<typeof callSchema>> =>
  combineRenderings({ args: shortened(args, step), error: shortened(error, step) }, (shown) => ({
    name: clip(name, 200),
    args: shown.args,
    result_hash: result_hash && clip(result_hash, 200),
    error: shown.error,
    group,
  }));

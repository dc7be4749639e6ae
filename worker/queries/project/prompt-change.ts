// How one prompt differs from the one before it, in a few lines.
import { diffLines } from "diff";
import * as z from "zod";
import { proseDiff } from "../../analysis/diff/inline-diff.ts";
import { metadataValuesOf } from "../../analysis/facts/step-metadata.ts";
import { type PromptText, promptTextOf } from "../../analysis/prompts/prompt.ts";
import { skipDamage } from "../../reading/damage.ts";
import { StepReader } from "../../reading/step-reader.ts";
import type { Example } from "../../store/prompts.ts";
import { stepsFrom } from "../../store/steps.ts";
import { clip } from "../../text.ts";
import type { QueryContext } from "../support/query-context.ts";
import { capturedText, serviceText } from "../support/results.ts";

const DIFF_LENGTH = 500;
const LISTED_TOOLS = 8;
/** Prompts that differ in more lines than this are compared as wholes. */
const MAX_DIFFED_LINES = 200;

export const changeSchema = z.object({
  from_prompt_id: serviceText,
  diff: capturedText.optional().describe("Of the instructions, as [-old-]{+new+}."),
  added_tools: z.array(capturedText).optional(),
  removed_tools: z.array(capturedText).optional(),
  changed_tools: z.array(capturedText).optional(),
});

/** Undefined if the step can no longer be read. */
export async function readPrompt(
  { store, budget }: QueryContext,
  { trace, step: index }: Example,
): Promise<PromptText | undefined> {
  const [step] = await stepsFrom(store, trace, index, 1);
  if (!step) return undefined;
  budget.spend(step.size ?? 0);
  const input = await new StepReader(store, trace).input(step).catch(skipDamage);
  return input?.context && promptTextOf(input.context, metadataValuesOf(input.metadata));
}

/** Each run of changed lines as an inline diff, so that edits far apart do not bring all that lies between them. */
function shortDiff(before: string, after: string): string {
  const parts = diffLines(before, after, { maxEditLength: MAX_DIFFED_LINES });
  if (!parts) return clip(proseDiff(before, after), DIFF_LENGTH);
  const hunks = [{ was: "", now: "" }];
  for (const { value, added, removed } of parts) {
    const hunk = hunks.at(-1)!;
    if (removed) hunk.was += value;
    else if (added) hunk.now += value;
    else hunks.push({ was: "", now: "" });
  }
  const edits = hunks.filter(({ was, now }) => was !== now);
  const lengthOfEach = Math.max(DIFF_LENGTH / 4, DIFF_LENGTH / edits.length);
  return clip(
    edits.map(({ was, now }) => clip(proseDiff(was.trimEnd(), now.trimEnd()), lengthOfEach)).join("\n"),
    DIFF_LENGTH,
  );
}

export function changeBetween(
  before: PromptText,
  after: PromptText,
): Omit<z.output<typeof changeSchema>, "from_prompt_id"> {
  const listed = (names: string[]): string[] | undefined =>
    names.length > 0 ? names.slice(0, LISTED_TOOLS).map((name) => clip(name, 60)) : undefined;
  const [was, now] = [[...before.tools.keys()], [...after.tools.keys()]];
  return {
    diff: before.instructions === after.instructions ? undefined : shortDiff(before.instructions, after.instructions),
    added_tools: listed(now.filter((name) => !before.tools.has(name))),
    removed_tools: listed(was.filter((name) => !after.tools.has(name))),
    changed_tools: listed(
      now.filter((name) => before.tools.has(name) && before.tools.get(name) !== after.tools.get(name)),
    ),
  };
}

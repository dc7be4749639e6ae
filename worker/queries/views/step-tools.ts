// Each tool result that entered a step, as returned beside as inserted, and those that no request took.
import * as z from "zod";
import { asText } from "../../formats/json.ts";
import type { Section } from "../paging/pager.ts";
import { fullest } from "../paging/renderings.ts";
import { toolCallSchema } from "../steps/step-tool-calls.ts";
import { count } from "../support/results.ts";
import { cutPassage, type Passage, passageOf, passageSchema } from "./passages.ts";

const LISTED = 60;

const toolViewSchema = toolCallSchema
  .pick({ id: true, tool_name: true, comparison: true, inserted_path: true, result_omitted: true })
  .extend({
    args: passageSchema.optional(),
    error: passageSchema.optional(),
    returned: passageSchema.optional(),
    inserted: passageSchema.optional(),
  });

export const toolsSchema = z.object({ items: z.array(toolViewSchema), more: count });

export async function toolsOf(
  section: Section<z.output<typeof toolCallSchema>>,
  length: number,
): Promise<z.output<typeof toolsSchema>> {
  const shown = (value: unknown): Passage | undefined =>
    value === undefined ? undefined : passageOf(asText(value), length);
  const items: z.output<typeof toolViewSchema>[] = [];
  let at = 0;
  for (; at < section.length && items.length < LISTED; at++) {
    const call = fullest((await section.renderings(at))!);
    const { id, tool_name, comparison, inserted_path, result_omitted } = call;
    const { result_as_returned: returned, result_as_inserted: inserted } = call;
    // A result that a later step took is shown on that step's page.
    if (call.phase === "requested" && call.inserted_at_step !== undefined) continue;
    const cut = comparison === "cut" && cutPassage(asText(returned), asText(inserted), length);
    items.push({
      id,
      tool_name,
      comparison,
      inserted_path,
      result_omitted,
      args: shown(call.args_raw),
      error: shown(call.error ?? undefined),
      returned: cut ? cut.filter(({ change }) => change !== "added") : shown(returned),
      inserted: cut ? cut.filter(({ change }) => change !== "removed") : shown(inserted),
    });
  }
  return { items, more: section.length - at };
}

import * as z from "zod";
import type { PromptText } from "../../analysis/prompts/prompt.ts";
import { related } from "../../analysis/text/similarity.ts";
import { type Example, examplesOf, familiesToFold, releasesOfPrompts } from "../../store/prompts.ts";
import { type Group, groupFacts } from "../../store/statistics.ts";
import { clip } from "../../text.ts";
import type { Renderings } from "../paging/renderings.ts";
import { defineQuery } from "../support/define-query.ts";
import { missingFields, projectHead } from "../support/missing.ts";
import { capturedText, count, resultFields, serviceText } from "../support/results.ts";
import { figuresOf, figuresSchema, hasPartialTotals, PARTIAL_TOTALS } from "./figures.ts";
import { changeBetween, changeSchema, readPrompt } from "./prompt-change.ts";
import {
  catchUpFor,
  factFilterOf,
  inChunks,
  itemsNeeded,
  projectPager,
  scopeArguments,
  withoutMetadata,
} from "./scope.ts";

/** How many earlier prompts are tried as the one that a prompt was made from. An agent may have several at once. */
const LOOK_BACK = 6;
const EXAMPLES_AT_A_TIME = 16;
const LISTED_RELEASES = 6;
const PREVIEW_LENGTH = 80;

export const exampleSchema = z.object({ trace_id: serviceText, step_index: count });

const versionSchema = z.object({
  prompt_id: serviceText,
  agent_name: serviceText.optional(),
  releases: z.array(serviceText).optional().describe("The first few."),
  ...figuresSchema.shape,
  example: exampleSchema.optional(),
  preview: capturedText.optional(),
  change: changeSchema.optional(),
});
type Version = z.output<typeof versionSchema>;

type PromptGroup = Group & { key: string };

/** Reads each prompt's example once, when it is first wanted. */
interface Prompts {
  groups: PromptGroup[];
  exampleAt(this: void, index: number): Promise<Example | undefined>;
  textAt(this: void, index: number): Promise<PromptText | undefined>;
}

/** The change from the same agent's latest earlier prompt that is like it, or else from its latest. */
async function changeOf({ groups, exampleAt, textAt }: Prompts, index: number): Promise<Version["change"]> {
  const text = await textAt(index);
  const agent = (await exampleAt(index))?.agent?.toLowerCase();
  let fallback: Version["change"];
  for (let earlier = index + 1; text && earlier < Math.min(groups.length, index + 1 + LOOK_BACK); earlier++) {
    const isSameAgent = (await exampleAt(earlier))?.agent?.toLowerCase() === agent;
    const before = isSameAgent ? await textAt(earlier) : undefined;
    if (!before) continue;
    const change = { from_prompt_id: groups[earlier]!.key, ...changeBetween(before, text) };
    if (before.instructions === text.instructions || related(before.instructions, text.instructions)) return change;
    fallback ??= change;
  }
  return fallback;
}

async function versionRenderings(
  prompts: Prompts,
  index: number,
  releases: string[] | undefined,
): Promise<Renderings<Version>> {
  const group = prompts.groups[index]!;
  const example = await prompts.exampleAt(index);
  const change = await changeOf(prompts, index);
  const instructions = (await prompts.textAt(index))?.instructions;
  const brief = {
    prompt_id: group.key,
    agent_name: example?.agent ?? undefined,
    releases: releases?.slice(0, LISTED_RELEASES),
    ...figuresOf(group),
    example: example && { trace_id: example.trace.trace_id, step_index: example.step },
  };
  return [() => ({ ...brief, preview: instructions && clip(instructions, PREVIEW_LENGTH), change }), () => brief];
}

const MANY_PROMPTS = 20;
const UNFOLDED_SLOT =
  "Most of these prompts are in one trace only. They probably have a part that varies by call, and that was not recognised.";

export const listPromptVersionsQuery = defineQuery({
  name: "list_prompt_versions",
  title: "List prompt versions",
  description: [
    "Which prompt changed, when and how? Gives an agent's distinct system prompts and tool sets, newest first, each with",
    "its releases, figures and change from the one before. Times, ids and names that vary by call are folded.",
  ],
  route: "/prompts",
  command: "prompts",
  pagedLists: ["versions"],
  input: z.object(scopeArguments),
  output: z.object({
    ...resultFields,
    ...missingFields,
    versions: z.array(versionSchema),
    next_cursor: serviceText.nullable(),
  }),

  redacted: withoutMetadata,

  async run(context, args) {
    const { store, budget } = context;
    const filter = factFilterOf(args);
    const pager = projectPager(context, args, "list_prompt_versions");
    const shortfall = await catchUpFor(context, filter);
    const limit = itemsNeeded(pager);
    const families = await familiesToFold(store, filter);
    const [all, releases] = await Promise.all([
      groupFacts(store, { filter, grouping: { by: "prompt", families }, order: "newest", limit: limit + LOOK_BACK }),
      releasesOfPrompts(store, filter, families),
    ]);
    const groups = all.groups.filter((group): group is PromptGroup => group.key !== null);

    const exampleAt = inChunks(groups, EXAMPLES_AT_A_TIME, (chunk) =>
      examplesOf(
        store,
        filter,
        chunk.map(({ key, first_at }) => ({ prompt: key, at: first_at })),
      ),
    );
    const textAt = inChunks(groups, 1, async (_chunk, index) => {
      const example = await exampleAt(index);
      return [example && (await readPrompt(context, example))];
    });

    const singles = groups.filter(({ traces }) => traces === 1).length;
    const head = projectHead(store, shortfall, [
      groups.length === 0 && "No step that matches has instructions or tools.",
      groups.length >= MANY_PROMPTS && singles > groups.length / 2 && UNFOLDED_SLOT,
      hasPartialTotals(groups) && PARTIAL_TOTALS,
    ]);
    return {
      ...pager.reserve({ ...head, versions: [] }),
      versions: await pager.section({
        length: groups.length,
        renderings(index) {
          // The first is always read, so that asking again always gets further.
          const isPageDone = index >= limit || (pager.itemCount > 0 && budget.isSpent(store));
          return isPageDone
            ? undefined
            : versionRenderings({ groups, exampleAt, textAt }, index, releases.get(groups[index]!.key));
        },
        idOf: (index) => groups[index]?.key,
      }),
      next_cursor: pager.cursor,
    };
  },
});

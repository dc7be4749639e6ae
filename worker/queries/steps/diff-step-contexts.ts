import * as z from "zod";
import { diffRequests, type RequestDiff } from "../../analysis/diff/request-diff.ts";
import { ServiceError } from "../../errors.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { argument, phrase, withNextStep } from "../../phrase.ts";
import { StepReader } from "../../reading/step-reader.ts";
import type { NumberedStep } from "../../store/steps.ts";
import type { TraceRow } from "../../store/traces.ts";
import { choice, pageArguments, stepIndex, text, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import type { QueryContext } from "../support/query-context.ts";
import { amount, count, resultFields, resultHead, serviceText } from "../support/results.ts";
import { diffListsSchema, pageDiffLists, readSide, type ReadSide } from "./diff-items.ts";

const DIFF_TYPES = ["all", "messages", "tools", "params", "tokens"] as const;
const DIFF_VIEWS = ["full", "compact"] as const;

const countsSchema = z.object({
  added: count,
  removed: count,
  changed: count,
  moved: count,
  unchanged: count,
  tools: count,
  params: count,
});

async function parentIndex({ store, budget }: QueryContext, trace: TraceRow, { index }: NumberedStep): Promise<number> {
  const parent = (await currentAnalysis(store, trace, budget, { first: index, last: index })).summaries[index]?.parent;
  if (parent === undefined)
    throw new ServiceError(
      "invalid_argument",
      withNextStep(`Step ${index} is not known to continue an earlier step.`, phrase`Give ${argument("step_a")}.`),
    );
  return parent;
}

const countsOf = (diff: RequestDiff): z.output<typeof countsSchema> => ({
  added: diff.added.length,
  removed: diff.removed.length,
  changed: diff.changed.length,
  moved: diff.moved.length,
  unchanged: diff.unchanged,
  tools: diff.tools.length,
  params: diff.params.length,
});

const isEmpty = ({ added, removed, changed, moved, tools, params }: RequestDiff): boolean =>
  [added, removed, changed, moved, tools, params].every((list) => list.length === 0);

const growth = (before: number | null, after: number | null): number | null =>
  before === null || after === null ? null : after - before;

/** The part of a difference that `diff_type` asks to have listed. */
function onlyOfType(diff: RequestDiff, type: (typeof DIFF_TYPES)[number], sides: ReadSide[]): RequestDiff {
  const nothing = { ...diff, added: [], removed: [], changed: [], moved: [], tools: [], params: [] };
  switch (type) {
    case "all":
      return diff;
    case "messages": {
      // A system prompt counts among the messages, even in a format that sends it as a parameter.
      const prompts = diff.params.filter(({ name }) => sides.some(({ request }) => request.blockKeys.includes(name)));
      return { ...diff, tools: [], params: prompts };
    }
    case "tools":
      return { ...nothing, tools: diff.tools };
    case "params":
      return { ...nothing, params: diff.params };
    case "tokens":
      return nothing;
  }
}

const SAME_CONTENT =
  "The content is the same. The bytes differ only in form: spacing, key order, ids or cache markers.";

export const diffStepContextsQuery = defineQuery({
  name: "diff_step_contexts",
  title: "Compare two steps",
  description: [
    "What changed between two model calls: messages added, removed, changed or moved, and changes to the system prompt,",
    "tools and parameters. Content is matched by what it says, not by position. Edits come as [-old-]{+new+}.",
    'Example: {"trace_id":"chat-42","step_b":3,"view":"compact"}',
  ],
  route: "/traces/:trace_id/diff",
  command: "diff",
  pagedLists: [
    "changed_params",
    "changed_tools",
    "changed_messages",
    "removed_messages",
    "added_messages",
    "moved_messages",
  ],
  input: z.object({
    trace_id: traceId,
    step_a: stepIndex.optional().describe("Default: the step that step_b continues."),
    step_b: stepIndex.optional(),
    step_id_a: text.optional().describe("Instead of step_a."),
    step_id_b: text.optional().describe("Instead of step_b."),
    trace_id_b: text.optional().describe("If step_b is in another trace."),
    diff_type: choice(DIFF_TYPES).optional().describe("What to list. Default all."),
    view: choice(DIFF_VIEWS).optional().describe("Default full. compact has edits and previews only."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    trace_id: serviceText,
    trace_id_b: serviceText.optional(),
    step_a: count,
    step_b: count,
    counts: countsSchema,
    token_delta: z.object({ prompt: amount, completion: amount }),
    ...diffListsSchema.shape,
    truncated: z.boolean(),
    next_cursor: serviceText.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { diff_type: type = "all" } = args;
    const locate = new Locator(context, args);
    const traceA = await locate.trace(args.trace_id);
    const traceB = args.trace_id_b === undefined ? traceA : await locate.trace(args.trace_id_b);
    const isOneTrace = traceA === traceB;
    const stepB = await locate.step(traceB, args.step_b, args.step_id_b, "step_b");
    const isAgainstParent = isOneTrace && (args.step_a ?? args.step_id_a) === undefined;
    const indexA = isAgainstParent ? await parentIndex(context, traceB, stepB) : args.step_a;
    const stepA = await locate.step(traceA, indexA, args.step_id_a, "step_a");
    const pager = locate.pager("diff_step_contexts", type);

    const readerA = new StepReader(context.store, traceA);
    const readerB = isOneTrace ? readerA : new StepReader(context.store, traceB);
    const a = await readSide(readerA, traceA, stepA);
    const b = await readSide(readerB, traceB, stepB);
    const diff = diffRequests(a, b, isOneTrace && stepA.index < stepB.index ? a.replyKeys : []);

    const fixed = pager.reserve({
      ...resultHead(undefined, [isEmpty(diff) && stepA.sha256 !== stepB.sha256 && SAME_CONTENT]),
      trace_id: traceA.trace_id,
      trace_id_b: args.trace_id_b && traceB.trace_id,
      step_a: stepA.index,
      step_b: stepB.index,
      counts: countsOf(diff),
      token_delta: {
        prompt: growth(a.usage.prompt, b.usage.prompt),
        completion: growth(a.usage.completion, b.usage.completion),
      },
      changed_params: [],
      changed_tools: [],
      changed_messages: [],
      removed_messages: [],
      added_messages: [],
      moved_messages: [],
      truncated: false,
    });
    const lists = await pageDiffLists(pager, onlyOfType(diff, type, [a, b]), {
      a,
      b,
      isCompact: args.view === "compact",
    });
    return { ...fixed, ...lists, truncated: pager.isPartial, next_cursor: pager.cursor };
  },
});

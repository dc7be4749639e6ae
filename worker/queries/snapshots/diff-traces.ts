import * as z from "zod";
import { diff } from "../../../sdk/src/core/snapshot/diff.ts";
import { digest, sortedJson } from "../../../sdk/src/core/snapshot/hash.ts";
import { type LoneCall, STATUSES } from "../../../sdk/src/core/snapshot/types.ts";
import { PARTS } from "../../analysis/diff/divergence.ts";
import { CHANGES } from "../../analysis/diff/request-diff.ts";
import { clip } from "../../text.ts";
import type { Forms } from "../paging/pager.ts";
import { itemForms } from "../paging/stubs.ts";
import { listOf, pageArguments, text } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { captured, count, own, resultFields, resultHead } from "../support/results.ts";
import { callForms, callSchema, shortened } from "./call-items.ts";
import { firstDivergence } from "./first-divergence.ts";
import { inline, readSource, type Source, withSnapshots } from "./source.ts";

export const ignorePaths = listOf(z.string()).optional().describe('Such as "output" or "tools[].args.now".');

const loneSchema = z.object({ path: own, step_index: count.optional(), value: callSchema });

const stepOf = ({ stored }: Source, path: string): number | undefined =>
  stored?.steps[Number(/^tools\[(\d+)/.exec(path)?.[1])];

const loneForms =
  (source: Source) =>
  ({ path, value }: LoneCall): Forms<z.output<typeof loneSchema>> => {
    const step_index = stepOf(source, path);
    return callForms(value, step_index).map((form) => () => ({ path, step_index, value: form() }));
  };

export const diffTracesQuery = defineQuery({
  name: "diff_traces",
  title: "Diff two runs",
  description: [
    "Did the agent's tool calls change between a good run and a bad one?",
    "For two stored traces it also names the first step at which their contexts part, which is usually why.",
  ],
  route: "/snapshots/diff",
  takesBody: true,
  command: "snapshot diff",
  pagedLists: ["first_divergence.differences", "changes", "additions", "removals"],
  input: z.object({
    baseline: inline.optional().describe("A snapshot."),
    current: inline.optional(),
    baseline_id: text.optional().describe("A stored trace, instead."),
    current_id: text.optional(),
    ignore_paths: ignorePaths,
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    same: z.boolean(),
    status: z.enum(STATUSES),
    counts: z.object({ changes: count, additions: count, removals: count }),
    first_divergence: z
      .object({
        baseline_step: count,
        current_step: count,
        differences: z.array(
          z.object({
            part: z.enum(PARTS),
            change: z.enum(CHANGES),
            path: own.optional(),
            name: captured.optional(),
            diff: captured,
          }),
        ),
      })
      .nullish()
      .describe("For two stored traces: where their contexts first part."),
    changes: z.array(
      z.object({
        path: own,
        status: z.enum(STATUSES),
        step_index: count.optional(),
        from: z.unknown(),
        to: z.unknown(),
      }),
    ),
    additions: z.array(loneSchema),
    removals: z.array(loneSchema),
    truncated: z.boolean(),
    next_cursor: own.nullable(),
  }),

  async run(context, args) {
    const locate = new Locator(context, args);
    const baseline = await readSource(context, locate, [args.baseline, args.baseline_id], ["baseline", "baseline_id"]);
    const current = await readSource(context, locate, [args.current, args.current_id], ["current", "current_id"]);
    const found = withSnapshots(() => diff(baseline.value, current.value, { ignorePaths: args.ignore_paths }));
    const { same, status, changes, additions, removals } = found;
    const parting =
      baseline.stored &&
      current.stored &&
      (await firstDivergence(context, baseline.stored.analysis, current.stored.analysis));
    const pager = locate.pager("diff_traces", digest(sortedJson(found)));
    const doubts = Object.entries({ Baseline: baseline, Current: current }).flatMap(
      ([name, { stored }]) => stored?.doubts.map((doubt) => `${name}: ${doubt}`) ?? [],
    );

    const frame = pager.frame({
      ...resultHead(undefined, [...doubts, parting?.note]),
      same,
      status,
      counts: { changes: changes.length, additions: additions.length, removals: removals.length },
      first_divergence:
        parting &&
        (parting.steps ? { baseline_step: parting.steps[0], current_step: parting.steps[1], differences: [] } : null),
      changes: [],
      additions: [],
      removals: [],
      truncated: false,
    });
    const differences = await pager.list(parting?.differences ?? [], (each) =>
      [1000, 80].map((length) => () => ({
        ...each,
        name: each.name && clip(each.name, 100),
        diff: clip(each.diff, length),
      })),
    );
    return {
      ...frame,
      first_divergence: frame.first_divergence && { ...frame.first_divergence, differences },
      changes: await pager.list(changes, (change) => {
        const step_index = stepOf(current, change.path);
        return itemForms([shortened(change.from), shortened(change.to, step_index)], ([from, to]) => ({
          ...change,
          step_index,
          from,
          to,
        }));
      }),
      additions: await pager.list(additions, loneForms(current)),
      removals: await pager.list(removals, loneForms(baseline)),
      truncated: pager.isPartial,
      next_cursor: pager.cursor,
    };
  },
});

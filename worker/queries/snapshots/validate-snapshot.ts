import * as z from "zod";
import { normalize } from "../../../sdk/src/core/snapshot/normalize.ts";
import { validate } from "../../../sdk/src/core/snapshot/validate.ts";
import { pageArguments, text } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { count, serviceText, resultFields, resultHead, wordsSchema } from "../support/results.ts";
import { inline, readSource, withSnapshots } from "./source.ts";

export const validateSnapshotQuery = defineQuery({
  name: "validate_snapshot",
  title: "Validate a snapshot",
  description: ["Is this a whole tool-call snapshot, fit to be a baseline? Lists each fault with its place."],
  route: "/snapshots/validate",
  takesBody: true,
  pagedLists: ["issues"],
  input: z.object({
    snapshot: inline.optional(),
    trace_id: text.optional().describe("A stored trace, instead."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    valid: z.boolean(),
    issue_count: count,
    issues: z.array(wordsSchema),
    next_cursor: serviceText.nullable(),
  }),

  async run(context, args) {
    const locate = new Locator(context, args);
    const { value, stored } = await readSource(context, locate, {
      name: "snapshot",
      idName: "trace_id",
      inline: args.snapshot,
      id: args.trace_id,
    });
    // A stored trace is well formed. What matters is whether it is whole enough to be a baseline.
    const issues = [
      ...validate(stored ? withSnapshots(() => normalize(value)) : value).issues,
      ...(stored?.whyIncomplete ?? []),
    ];
    const pager = locate.pager("validate_snapshot", issues.length);
    return {
      ...pager.reserve({
        ...resultHead(undefined),
        valid: issues.length === 0,
        issue_count: issues.length,
        issues: [],
      }),
      issues: await pager.list(issues, (issue) => [() => issue]),
      next_cursor: pager.cursor,
    };
  },
});

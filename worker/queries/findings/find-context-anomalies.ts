import * as z from "zod";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import type { Finding } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { choice, listOf, pageArguments, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import { count, own, resultFields, resultHead, viewerField } from "../support/results.ts";
import { blindSpots, findingForms, findingSchema } from "./finding-items.ts";

export const findContextAnomaliesQuery = defineQuery({
  name: "find_context_anomalies",
  title: "Find context anomalies",
  description: [
    "What went wrong with the context in a run. Each cause is listed once, at the first step that shows it,",
    "with evidence and a remedy.",
  ],
  route: "/traces/:trace_id/anomalies",
  pagedLists: ["anomalies"],
  input: z.object({
    trace_id: traceId,
    types: listOf(choice(FINDING_TYPES)).optional().describe("Default all."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    ...viewerField,
    trace_id: own,
    count: count.describe("On all pages."),
    anomalies: z.array(findingSchema),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { types = [] } = args;
    const locate = new Locator(context, args);
    const analysis = await currentAnalysis(context.store, await locate.trace(args.trace_id), context.budget);
    const { trace, summaries } = analysis;
    const pager = locate.pager("find_context_anomalies", types.toSorted());
    const isWanted = ({ type }: Finding): boolean => types.length === 0 || types.includes(type);
    // A consequence is listed by itself only when its cause is filtered out.
    const findings = findingsOf(analysis).flatMap((finding): [Finding, Finding?][] =>
      isWanted(finding) ? [[finding]] : finding.consequences.filter(isWanted).map((each) => [each, finding]),
    );
    const frame = { trace_id: trace.trace_id, count: findings.length, anomalies: [] };
    return {
      ...pager.frame(
        { ...resultHead(analysis, blindSpots(analysis)), ...frame, viewer_url: viewerUrl(context, trace.trace_id) },
        { ...resultHead(analysis), ...frame },
      ),
      anomalies: await pager.list(
        findings,
        ([finding, cause]) => findingForms(finding, summaries, cause),
        ([finding]) => finding.cause + finding.evidence.tool + summaries[finding.steps[0]!]!.id,
      ),
      next_cursor: pager.cursor,
    };
  },
});

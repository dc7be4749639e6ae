import * as z from "zod";
import { coverageOf, hiding } from "../../analysis/coverage/coverage.ts";
import { FINDING_TYPES, type FindingType } from "../../analysis/findings/catalogue.ts";
import { type Finding, firstStepOf } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { choice, listOf, pageArguments, traceId } from "../support/arguments.ts";
import { briefHead, coverageFields, coverageHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import { count, serviceText, viewerField } from "../support/results.ts";
import { findingsAcrossTraces } from "./across-traces.ts";
import { findingRenderings, findingSchema } from "./finding-items.ts";

interface Listed {
  finding: Finding;
  cause?: Finding;
}

/** A consequence is listed by itself only when its cause is filtered out. No types means all of them. */
function ofTypes(findings: Finding[], types: FindingType[]): Listed[] {
  const isWanted = ({ type }: Finding): boolean => types.length === 0 || types.includes(type);
  return findings.flatMap((finding): Listed[] => {
    if (isWanted(finding)) return [{ finding }];
    return finding.consequences.filter(isWanted).map((consequence) => ({ finding: consequence, cause: finding }));
  });
}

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
    ...coverageFields,
    ...viewerField,
    trace_id: serviceText,
    count: count.describe("On all pages."),
    anomalies: z.array(findingSchema),
    next_cursor: serviceText.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { types = [] } = args;
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    const { trace, summaries } = analysis;
    const pager = locate.pager("find_context_anomalies", types.toSorted());
    const findings = ofTypes([...(await findingsAcrossTraces(context, summaries)), ...findingsOf(analysis)], types);
    const coverage = types.length > 0 ? hiding(coverageOf(analysis), types) : coverageOf(analysis);
    const fixed = { trace_id: trace.trace_id, count: findings.length, anomalies: [] };
    return {
      ...pager.reserve(
        { ...coverageHead(coverage), ...fixed, viewer_url: viewerUrl(context, trace.trace_id) },
        { ...briefHead(coverage), ...fixed },
      ),
      anomalies: await pager.list(
        findings,
        ({ finding, cause }) => findingRenderings(finding, summaries, { cause }),
        ({ finding }) => finding.cause + finding.evidence.tool + summaries[firstStepOf(finding)]!.id,
      ),
      next_cursor: pager.cursor,
    };
  },
});

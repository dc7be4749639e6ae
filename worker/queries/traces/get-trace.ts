import * as z from "zod";
import { FINDING_TYPES, type FindingType } from "../../analysis/findings/catalogue.ts";
import { marksSteps } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { continuedStep, extendsRequest, RELATIONS } from "../../analysis/lineage/relation.ts";
import { STEP_STATES } from "../../analysis/summary/step-state.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { asText } from "../../formats/json.ts";
import { currentAnalysis } from "../../jobs/update-analysis.ts";
import { LIMITS } from "../../limits.ts";
import { PARTLY_CAPTURED } from "../../reading/step-reader.ts";
import { SCHEMA_VERSION } from "../../schema-version.ts";
import type { GapHeader, TagHeader } from "../../store/entries.ts";
import { eventsOf } from "../../store/events.ts";
import { labelsOf } from "../../store/labels.ts";
import { PackReader } from "../../store/pack-reader.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import type { Forms } from "../paging/pager.ts";
import { integer, pageArguments, traceId } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { viewerUrl } from "../support/query-context.ts";
import {
  amount,
  captured,
  count,
  latencyOf,
  own,
  resultFields,
  resultHead,
  viewerField,
  wordsSchema,
} from "../support/results.ts";
import { describeTrace, metadataSchema, traceFields } from "./list-traces.ts";
import { field, nextStep, phrase, tool, withNextStep, type Words } from "../../phrase.ts";

const lineSchema = z.object({
  step_index: count,
  step_id: own,
  started_at: own.optional(),
  latency_ms: count.optional(),
  agent_name: own.optional(),
  mark: own.optional(),
  model: own.optional(),
  state: z.enum(STEP_STATES),
  status: count.optional(),
  user_text: captured.optional(),
  reply: captured.optional(),
  tools: z.array(captured).optional(),
  tool_args: captured.optional().describe("The start of the first call's."),
  prompt_tokens: amount.optional(),
  completion_tokens: amount.optional(),
  continues_step: count.optional().describe("Absent when it continues the step before, or none."),
  relation: z.enum(RELATIONS).optional(),
  findings: z.array(z.enum(FINDING_TYPES)).optional(),
  not_analysed: wordsSchema.optional(),
});

const GAPS_NOTE = withNextStep("The sender could not deliver some records.", phrase`${field("gaps")} says when.`);

function whyNotAnalysed({ unparsed }: StepSummary): Words | undefined {
  if (unparsed !== PARTLY_CAPTURED) return unparsed;
  const advice = nextStep(phrase` (${tool("get_step_context")} says why)`);
  return phrase`${unparsed}${advice}`;
}

function lineForms(
  step: StepSummary,
  index: number,
  findings: Set<FindingType> | undefined,
): Forms<z.output<typeof lineSchema>> {
  const brief = { step_index: index, step_id: step.id, state: step.state, findings: findings && [...findings] };
  const isUsual = extendsRequest(step) && step.parent === index - 1;
  const line = {
    ...brief,
    started_at: isoTime(step.at),
    latency_ms: latencyOf(step),
    agent_name: step.agent,
    mark: step.mark,
    model: step.model,
    status: step.status,
    user_text: step.userText,
    reply: step.replyText,
    tools: step.called,
    tool_args: step.calledWith,
    prompt_tokens: step.usage.prompt,
    completion_tokens: step.usage.completion,
    ...(!isUsual && { continues_step: continuedStep(step), relation: step.relation }),
    not_analysed: whyNotAnalysed(step),
  };
  return [() => line, () => brief];
}

export const getTraceQuery = defineQuery({
  name: "get_trace",
  title: "Get a trace",
  description: [
    "The run at a glance, a line per model call: time, agent, newest user text, reply, tools called, status and findings.",
    "Use it to find the step to look at. For the faults alone, use find_context_anomalies.",
  ],
  route: "/traces/:trace_id",
  command: "show",
  pagedLists: ["metadata", "agents", "tags", "gaps", "steps"],
  input: z.object({
    trace_id: traceId,
    from_step: integer(0).optional().describe("The first step to list. Default 0."),
    ...pageArguments,
  }),
  output: z.object({
    ...resultFields,
    ...viewerField,
    schema_version: own,
    ...traceFields,
    agent_version: own.optional(),
    finding_count: count,
    metadata: metadataSchema,
    agents: z.array(z.object({ name: own, version: own.optional(), parent: own.optional() })),
    tags: z.array(z.object({ label: own, texts: count })),
    gaps: z.array(
      z.object({ started_at: own, ended_at: own, lost_records: count.optional(), reason: captured.optional() }),
    ),
    steps: z.array(lineSchema),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => args,

  async run(context, args) {
    const { store } = context;
    const locate = new Locator(context, args);
    const analysis = await currentAnalysis(store, await locate.trace(args.trace_id), context.budget);
    const { trace, summaries } = analysis;
    const pager = locate.pager("get_trace");
    const labels = (await labelsOf(store, [trace], LIMITS.traceSteps)).get(trace.id);
    const [tags, gaps] = await Promise.all([eventsOf(store, trace, "tag"), eventsOf(store, trace, "gap")]);
    const packs = new PackReader(store, trace);

    const findings = findingsOf(analysis).filter(marksSteps);
    const typesAt = new Map<number, Set<FindingType>>();
    for (const { type, steps } of findings)
      for (const at of steps) typesAt.set(at, (typesAt.get(at) ?? new Set()).add(type));

    const brief = {
      ...resultHead(analysis, [gaps.length > 0 && GAPS_NOTE]),
      schema_version: SCHEMA_VERSION,
      ...describeTrace(trace, labels),
      agent_version: labels?.agents[0]?.version,
      finding_count: findings.length,
      metadata: {},
      agents: [],
      tags: [],
      gaps: [],
      steps: [],
    };
    const frame = pager.frame<typeof brief & { viewer_url?: string }>(
      { ...brief, viewer_url: viewerUrl(context, trace.trace_id) },
      brief,
    );
    const metadata = await pager.list([...(labels?.metadata ?? [])], ([key, value]): Forms<[string, unknown]> => [
      () => [key, value],
      () => [key, clip(asText(value), 40)],
    ]);
    return {
      ...frame,
      metadata: Object.fromEntries(metadata),
      agents: await pager.list(labels?.agents ?? [], (agent) => [() => agent]),
      tags: await pager.section({
        length: tags.length,
        async forms(index) {
          const { label, texts } = (await packs.read<TagHeader>(tags[index]!)).header;
          return [() => ({ label, texts: texts.length })];
        },
      }),
      gaps: await pager.section({
        length: gaps.length,
        async forms(index) {
          const { ended_at, count: lost, reason } = (await packs.read<GapHeader>(gaps[index]!)).header;
          const gap = {
            started_at: isoTime(gaps[index]!.started_at ?? 0),
            ended_at: isoTime(ended_at),
            lost_records: lost,
          };
          return [() => ({ ...gap, reason }), () => gap];
        },
      }),
      steps: await pager.section(
        {
          length: analysis.pending ? trace.step_count : summaries.length,
          forms: (index) => summaries[index] && lineForms(summaries[index], index, typesAt.get(index)),
          idOf: (index) => summaries[index]?.id,
        },
        args.from_step,
      ),
      next_cursor: pager.cursor,
    };
  },
});

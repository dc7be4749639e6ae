import * as z from "zod";
import { coverageOf } from "../../analysis/coverage/coverage.ts";
import { marksSteps } from "../../analysis/findings/finding.ts";
import { findingsOf } from "../../analysis/findings/fold.ts";
import { asText } from "../../formats/json.ts";
import type { Analysis } from "../../jobs/update-analysis.ts";
import { LIMITS } from "../../limits.ts";
import { SCHEMA_VERSION } from "../../schema-version.ts";
import { skipDamage } from "../../reading/damage.ts";
import type { GapHeader, TagHeader } from "../../store/entries.ts";
import { type EventRow, eventsOf } from "../../store/events.ts";
import { labelsOf } from "../../store/labels.ts";
import { PackReader } from "../../store/pack-reader.ts";
import { clip } from "../../text.ts";
import { isoTime } from "../../time.ts";
import { Pager, type Section } from "../paging/pager.ts";
import type { Renderings } from "../paging/renderings.ts";
import { integer, pageArguments, traceId } from "../support/arguments.ts";
import { briefHead, coverageFields, coverageHead } from "../support/coverage-head.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { type QueryContext, viewerUrl } from "../support/query-context.ts";
import { capturedText, count, serviceText, viewerField } from "../support/results.ts";
import { feedbackSection, verdictSchema } from "./feedback-items.ts";
import { lineSchema, stepLineSection } from "./step-lines.ts";
import { describeTrace, metadataSchema, traceFields } from "./trace-fields.ts";

const damaged = z.literal(true).optional().describe("Its stored content fails its checks, so fields are missing.");

const tagSchema = z.object({ label: serviceText.optional(), texts: count.optional(), damaged });

const gapSchema = z.object({
  started_at: serviceText,
  ended_at: serviceText.optional(),
  lost_records: count.optional(),
  reason: capturedText.optional(),
  damaged,
});

export const outlineSchema = z.object({
  ...coverageFields,
  ...viewerField,
  schema_version: serviceText,
  ...traceFields,
  agent_version: serviceText.optional(),
  finding_count: count,
  metadata: metadataSchema,
  agents: z.array(z.object({ name: serviceText, version: serviceText.optional(), parent: serviceText.optional() })),
  tags: z.array(tagSchema),
  gaps: z.array(gapSchema),
  feedback: z.array(verdictSchema),
  steps: z.array(lineSchema),
  next_cursor: serviceText.nullable(),
});
export type Outline = z.output<typeof outlineSchema>;

const tagSection = (packs: PackReader, tags: EventRow[]): Section<z.output<typeof tagSchema>> => ({
  length: tags.length,
  async renderings(index) {
    const entry = await packs.read<TagHeader>(tags[index]!).catch(skipDamage);
    if (!entry) return [() => ({ damaged: true })];
    const { label, texts } = entry.header;
    return [() => ({ label, texts: texts.length })];
  },
});

const gapSection = (packs: PackReader, gaps: EventRow[]): Section<z.output<typeof gapSchema>> => ({
  length: gaps.length,
  async renderings(index) {
    const row = gaps[index]!;
    const started_at = isoTime(row.started_at ?? 0);
    const entry = await packs.read<GapHeader>(row).catch(skipDamage);
    if (!entry) return [() => ({ started_at, damaged: true })];
    const { header } = entry;
    const brief = { started_at, ended_at: isoTime(header.ended_at), lost_records: header.count };
    return [() => ({ ...brief, reason: header.reason }), () => brief];
  },
});

const metadataRenderings = ([key, value]: [string, unknown]): Renderings<[string, unknown]> => [
  () => [key, value],
  () => [key, clip(asText(value), 40)],
];

export async function outlinePage(
  context: QueryContext,
  pager: Pager,
  analysis: Analysis,
  fromStep: number | undefined,
): Promise<Outline> {
  const { store } = context;
  const { trace } = analysis;
  const labels = (await labelsOf(store, [trace], LIMITS.traceSteps)).get(trace.prefix);
  const [tags, gaps, feedback] = await Promise.all([
    eventsOf(store, trace, "tag"),
    eventsOf(store, trace, "gap"),
    eventsOf(store, trace, "feedback"),
  ]);
  const packs = new PackReader(store, trace);
  const findings = findingsOf(analysis).filter(marksSteps);
  const coverage = coverageOf(analysis);

  const brief = {
    ...briefHead(coverage),
    schema_version: SCHEMA_VERSION,
    ...describeTrace(trace, labels),
    agent_version: labels?.agents[0]?.version,
    finding_count: findings.length,
    metadata: {},
    agents: [],
    tags: [],
    gaps: [],
    feedback: [],
    steps: [],
  };
  const full = { ...brief, ...coverageHead(coverage), viewer_url: viewerUrl(context, trace.trace_id) };
  return {
    ...pager.reserve<typeof brief>(pager.isFirstPage ? full : { ...brief, viewer_url: full.viewer_url }, brief),
    metadata: Object.fromEntries(await pager.list([...(labels?.metadata ?? [])], metadataRenderings)),
    agents: await pager.list(labels?.agents ?? [], (agent) => [() => agent]),
    tags: await pager.section(tagSection(packs, tags)),
    gaps: await pager.section(gapSection(packs, gaps)),
    feedback: await pager.section(feedbackSection(packs, feedback, analysis.summaries)),
    steps: await pager.section(stepLineSection(analysis, findings), fromStep),
    next_cursor: pager.cursor,
  };
}

export const getTraceQuery = defineQuery({
  name: "get_trace",
  title: "Get a trace",
  description: [
    "The run at a glance, a line per model call: time, agent, newest user text, tool results, reply or error, tools called, status and findings.",
    "Use it to find the step to look at. For the faults alone, use find_context_anomalies.",
  ],
  route: "/traces/:trace_id",
  command: "show",
  pagedLists: ["metadata", "agents", "tags", "gaps", "feedback", "steps"],
  input: z.object({
    trace_id: traceId,
    from_step: integer(0).optional().describe("The first step to list. Default 0."),
    ...pageArguments,
  }),
  output: outlineSchema,

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context, args);
    const analysis = await locate.analysis(args.trace_id);
    return outlinePage(context, locate.pager("get_trace"), analysis, args.from_step);
  },
});

// All that the viewer shows of one step, from the parts that the other queries are made of.
import * as z from "zod";
import {
  PATTERN_NAMES,
  type PatternName,
  SEVERITIES as PATTERN_SEVERITIES,
} from "../../../sdk/src/core/lens/reports.ts";
import { describeMiss } from "../../analysis/cache/wording.ts";
import type { ContextBlock } from "../../analysis/context/context.ts";
import type { Tags } from "../../analysis/context/tags.ts";
import type { Side } from "../../analysis/diff/request-diff.ts";
import type { Finding } from "../../analysis/findings/finding.ts";
import { SEVERITIES } from "../../analysis/findings/severity.ts";
import { extendsHeldHistory, sharesHistory } from "../../analysis/lineage/relation.ts";
import { sideCallsOf } from "../../analysis/lineage/side-calls.ts";
import { openLens } from "../../analysis/quality/open-lens.ts";
import { hasFailed } from "../../analysis/summary/step-state.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import { ServiceError } from "../../errors.ts";
import { asText } from "../../formats/json.ts";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { LIMITS } from "../../limits.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { loadTags } from "../../reading/trace-events.ts";
import type { NumberedStep, StepRow } from "../../store/steps.ts";
import type { Store } from "../../store/store.ts";
import { formatNumber } from "../../text.ts";
import { breakForms, breakSchema, isBreak } from "../cost/analyze-prompt-cache.ts";
import { findingForms, findingSchema } from "../findings/finding-items.ts";
import { rounded, roundedScores, scoresSchema } from "../quality/locate-lens.ts";
import { messagesOf } from "../steps/get-step-context.ts";
import {
  callDetails,
  callDetailsSchema,
  providerNotes,
  stepDetails,
  stepDetailsSchema,
} from "../steps/step-details.ts";
import { toolCallSection } from "../steps/step-tool-calls.ts";
import { integer, stepArguments } from "../support/arguments.ts";
import { defineView } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { count, own } from "../support/results.ts";
import { passageOf, passageSchema } from "./passages.ts";
import { blockView, blockViewSchema, foldedBlocks } from "./step-blocks.ts";
import { changesOf, changesSchema } from "./step-changes.ts";
import { toolsOf, toolsSchema } from "./step-tools.ts";
import { findingsByStep, sharesOf, sharesSchema } from "./view-trace.ts";

export const BLOCKS_IN_PAGE = 200;
const TEXT_LENGTH = 4000;
const FILE_TEXT_LENGTH = 100_000;
const NEIGHBOURS = 3;

const stepViewSchema = z.object({
  trace_id: own,
  step_index: count,
  step_count: count,
  notes: z.array(own),
  details: stepDetailsSchema,
  call: callDetailsSchema,
  has_response: z.boolean(),
  neighbours: z.array(z.object({ step_index: count, step_id: own, severity: z.enum(SEVERITIES).optional() })),
  findings: z.array(findingSchema),
  changes: changesSchema.optional(),
  tools: toolsSchema,
  reply: z.array(blockViewSchema),
  more_reply: count,
  /** A body that has no blocks. */
  raw_reply: passageSchema.optional(),
  shares: sharesSchema,
  first_block: count,
  block_count: count,
  blocks: z.array(blockViewSchema),
  cache: z.object({ compared_with_step: count, miss: own, break: breakSchema, unjudged: own }).partial(),
  quality: z
    .object({
      scores: scoresSchema,
      composite: count,
      caveats: z.array(own),
      patterns: z.array(
        z.object({ name: z.enum(PATTERN_NAMES), severity: z.enum(PATTERN_SEVERITIES), explanation: own }),
      ),
    })
    .optional(),
});
export type StepView = z.output<typeof stepViewSchema>;

function whyUnjudged(step: StepSummary): string {
  if (step.unparsed !== undefined) return "Not judged: this step is not analysed.";
  if (step.hasHeldContext) return "Not judged: the provider holds part of this context.";
  if (hasFailed(step)) return "Not judged: the call failed.";
  return "No earlier call that succeeded shares a prefix with this one.";
}

const inFile = (blocks: ContextBlock[]): ContextBlock[] => blocks.slice(0, LIMITS.fileBlocks);

/** Describes steps of one analysed trace. */
export class StepViewer {
  readonly reader: StepReader;
  readonly #store: Store;
  readonly #analysis: Analysis;
  readonly #findings: Map<number, Finding[]>;
  readonly #sideCalls: Set<number>;
  #tags: Promise<Tags> | undefined;

  constructor(store: Store, analysis: Analysis) {
    this.reader = new StepReader(store, analysis.trace);
    this.#store = store;
    this.#analysis = analysis;
    this.#findings = findingsByStep(analysis);
    this.#sideCalls = sideCallsOf(analysis.summaries);
  }

  /** With one page of blocks from `firstBlock` on or, without it, with those that a file lists. */
  async describe(step: NumberedStep, firstBlock?: number): Promise<StepView> {
    const { reader } = this;
    const { trace, summaries } = this.#analysis;
    const { index } = step;
    const summary = summaries[index];
    if (summary?.id !== step.step_id)
      throw new ServiceError("unavailable", `Analysis has not reached step ${index} yet. Try again to go on.`);
    const request = await reader.request(step);
    const header = await reader.content.requestHeader(step);
    const read = { step, header, request, ...(await reader.response(step)), summary };
    const blocks = "body" in request ? reader.keep(step, request).blocks : [];
    const earlier = await this.#parentOf(summary);
    const isContinued = earlier && "body" in request && sharesHistory(summary) && !extendsHeldHistory(summary);
    const length = firstBlock === undefined ? FILE_TEXT_LENGTH : TEXT_LENGTH;
    const shown = (list: ContextBlock[]): StepView["blocks"] => list.map((block) => blockView(block, length));
    const reply = reader.contexts.measure(read.reply?.blocks ?? [], summary.model ?? null);
    const from = Math.max(0, Math.min(index - NEIGHBOURS, summaries.length - 2 * NEIGHBOURS - 1));

    return {
      trace_id: trace.trace_id,
      step_index: index,
      step_count: trace.step_count,
      notes: [
        summary.unparsed !== undefined && `This step is not analysed, because ${summary.unparsed}.`,
        firstBlock === undefined &&
          blocks.length > LIMITS.fileBlocks &&
          `This file lists the step's first ${formatNumber(LIMITS.fileBlocks)} blocks. The request that it downloads has them all.`,
        ...providerNotes(read),
      ].filter((note) => note !== false),
      details: stepDetails(read),
      call: callDetails(read, await this.#store.overrides()),
      has_response: read.ending?.has_body === true,
      neighbours: summaries.slice(from, from + 2 * NEIGHBOURS + 1).map(({ id }, at) => ({
        step_index: from + at,
        step_id: id,
        severity: this.#findings.get(from + at)?.find(({ steps }) => steps[0] === from + at)?.severity,
      })),
      findings: (this.#findings.get(index) ?? []).map((finding) => findingForms(finding, summaries)[0]!()),
      changes: isContinued
        ? changesOf(
            earlier,
            { request, messages: messagesOf(request), blocks },
            summaries[summary.parent!]!.replyKeys ?? [],
          )
        : undefined,
      tools: await toolsOf(await toolCallSection(this.#store, reader, this.#analysis, index), length),
      reply: shown(reply.slice(0, BLOCKS_IN_PAGE)),
      more_reply: Math.max(0, reply.length - BLOCKS_IN_PAGE),
      raw_reply: read.reply && reply.length === 0 ? passageOf(asText(read.reply.body), length) : undefined,
      shares: sharesOf(summary),
      first_block: firstBlock ?? 0,
      block_count: blocks.length,
      blocks:
        firstBlock === undefined
          ? foldedBlocks(inFile(blocks), inFile(earlier?.blocks ?? []), summary.parent ?? 0)
          : shown(blocks.slice(firstBlock, firstBlock + BLOCKS_IN_PAGE)),
      cache: this.#cacheOf(summary, index),
      quality: await this.#qualityOf(index),
    };
  }

  async #parentOf({ parent }: StepSummary): Promise<Side | undefined> {
    const id = this.#analysis.summaries[parent ?? -1]?.id;
    const row: StepRow | undefined = id === undefined ? undefined : await this.reader.content.row(id);
    const request = row && (await this.reader.request(row));
    if (!row || !request || "reason" in request) return undefined;
    return { request, messages: messagesOf(request), blocks: this.reader.keep(row, request).blocks };
  }

  #cacheOf(step: StepSummary, index: number): StepView["cache"] {
    const { cache } = step;
    if (this.#sideCalls.has(index)) return { unjudged: "Not judged: this is a side call, which no step goes on from." };
    if (!cache) return { unjudged: whyUnjudged(step) };
    const judged = { index, step, cache };
    return {
      compared_with_step: cache.from,
      miss: cache.miss && cache.miss !== "expired" ? describeMiss(cache.miss, cache) : undefined,
      break: isBreak(judged) ? breakForms(judged)[0]!() : undefined,
    };
  }

  async #qualityOf(index: number): Promise<StepView["quality"]> {
    const { trace, summaries } = this.#analysis;
    const tags = await (this.#tags ??= loadTags(this.#store, trace, this.reader.content.packs));
    const opened = await openLens(this.reader, summaries, index, tags);
    const report = opened?.lens.assess();
    if (!opened || !report?.windowScores) return undefined;
    return {
      scores: roundedScores(report.windowScores),
      composite: rounded(report.composite!),
      caveats: [
        opened.task === undefined && "No user request says enough to be the task, so relevance is not judged.",
        opened.isShort && "With so few messages, coherence and relevance say little.",
        summaries[index]!.hasHeldContext === true && "What the provider holds is not scored.",
      ].filter((caveat) => caveat !== false),
      patterns: report.patterns.patterns.map(({ name, severity, explanation }) => ({
        name: name as PatternName,
        severity,
        explanation,
      })),
    };
  }
}

export const viewStepQuery = defineView({
  input: z.object({ ...stepArguments, first_block: integer(0).optional() }),
  output: stepViewSchema,

  redacted: (args) => args,

  async run(context, args) {
    const locate = new Locator(context);
    const trace = await locate.trace(args.trace_id);
    const step = await locate.step(trace, args.step_index, args.step_id);
    const analysis = await currentAnalysis(context.store, trace, context.budget);
    return new StepViewer(context.store, analysis).describe(step, args.first_block ?? 0);
  },
});

// Analyses one step, given the step that it continues and the tool calls around it.
import { formatOf } from "../formats/registry.ts";
import type { Reply, Role, Usage } from "../formats/types.ts";
import { UNKNOWN_USAGE } from "../formats/usage.ts";
import { clip } from "../text.ts";
import type { CacheVerdict } from "./cache/types.ts";
import { judgeCache } from "./cache/verdict.ts";
import { type Context, type ContextBlock, isConversation, isInstruction } from "./context/context.ts";
import type { Tags } from "./context/tags.ts";
import { attachCauses } from "./findings/consequences.ts";
import { cacheBreaks } from "./findings/detectors/cache.ts";
import { flaggedResults, modelErrors, toolRetryKey } from "./findings/detectors/errors.ts";
import { taggedEvictions, tagsPresent } from "./findings/detectors/evictions.ts";
import { recentTurns, repeatedCalls } from "./findings/detectors/loops.ts";
import { droppedContent, laterCuts } from "./findings/detectors/lost-content.ts";
import { orphanedCalls } from "./findings/detectors/orphans.ts";
import { contextPressure, tokenLimits } from "./findings/detectors/token-limits.ts";
import { toolResultFaults, unsentResults } from "./findings/detectors/tool-results.ts";
import { causeKey, type Observation } from "./findings/observation.ts";
import { graver } from "./findings/severity.ts";
import type { Detector } from "./findings/step-facts.ts";
import type { History } from "./lineage/history.ts";
import type { Parent } from "./lineage/parent.ts";
import { extendsHeldHistory, isSibling } from "./lineage/relation.ts";
import { lossesOf } from "./quality/losses.ts";
import { type Ending, hasFailed, stateOf } from "./summary/step-state.ts";
import type { Link, StepSummary } from "./summary/step-summary.ts";
import { missCost, type ModelOverrides, priceOf, providerOf, type Tariff } from "./tokens/pricing.ts";
import { sharesOf, shortName } from "./tokens/shares.ts";
import { despiteRedaction, joinTools, type ToolRecord } from "./tools/tool-join.ts";

const DETECTORS: Detector[] = [
  toolResultFaults,
  unsentResults,
  droppedContent,
  laterCuts,
  orphanedCalls,
  taggedEvictions,
  tokenLimits,
  modelErrors,
  flaggedResults,
  repeatedCalls,
  contextPressure,
  cacheBreaks,
];

const PREVIEW_LENGTH = 120;
/** A step's summary stays small whatever its request holds. */
const MAX_ITEMS = 64;

export interface StepInput extends Pick<
  StepSummary,
  "id" | "at" | "size" | "endedAt" | "agent" | "mark" | "unparsed" | "redacted"
> {
  url?: string;
  sha256?: string;
  context?: Context;
  ending?: Ending;
  reply?: Reply;
  replyBlocks: ContextBlock[];
}

export interface Surroundings {
  history: History;
  parent: Parent | undefined;
  /** The parent, or if that failed the last step before it that did not. */
  cacheSource: Parent | undefined;
  records: ToolRecord[];
  /** Whether the sender reported lost records between the parent and this step. */
  afterGap: boolean;
  tags: Tags;
  overrides: ModelOverrides;
}

function messageCounts(blocks: ContextBlock[]): [Role, number][] {
  const byRole = Map.groupBy(
    blocks.filter((block) => block.kind !== "tool_schema"),
    (block) => block.role,
  );
  return [...byRole].map(([role, own]) => [role, new Set(own.map((block) => block.message)).size]);
}

/** The blocks that the parent step did not have, or had with less in them. */
function enteringBlocks({ blocks }: Context, parent: Parent | undefined): number[] {
  if (!parent || extendsHeldHistory(parent) || isSibling(parent)) return [...blocks.keys()];
  const grown = parent.alignment.changed.filter(
    ([a, b]) => blocks[b]!.kind === "text" && blocks[b]!.bytes > parent.context.blocks[a]!.bytes,
  );
  return [...parent.alignment.added, ...grown.map(([, b]) => b)].sort((a, b) => a - b);
}

function describe(
  { url, sha256, context, ending, reply, replyBlocks, ...known }: StepInput,
  entering: number[],
): Omit<StepSummary, "shares"> {
  const blocks = context?.blocks ?? [];
  const usage = reply?.usage ?? UNKNOWN_USAGE;
  const said = replyBlocks.filter((block) => block.kind !== "reasoning").slice(0, MAX_ITEMS);
  const preview = (block: ContextBlock | undefined): string | undefined =>
    block && clip(block.text.trim(), PREVIEW_LENGTH);
  const calls = said.filter((block) => block.kind === "tool_call");
  return {
    ...known,
    provider: providerOf(url),
    model: shortName(context?.model ?? reply?.model),
    format: context?.format,
    state: stateOf(ending, reply),
    status: ending?.status,
    stopReason: shortName(reply?.stopReason),
    streamed: reply?.streamed || undefined,
    usage,
    unmeasured: blocks.filter((block) => block.tokens === null).length || undefined,
    messages: messageCounts(blocks),
    hasHeldContext: Boolean(context?.held.length) || undefined,
    userText: preview(
      entering.map((at) => blocks[at]!).findLast((block) => block.role === "user" && block.kind === "text"),
    ),
    replyText: preview(said.find((block) => block.kind === "text")),
    called: calls.length > 0 ? calls.map((block) => shortName(block.name) ?? "") : undefined,
    calledWith: calls[0] && clip(calls[0].text, 60),
    results: entering.filter((at) => blocks[at]!.kind === "tool_result").slice(-4 * MAX_ITEMS),
    lastKey: blocks.findLast(isConversation)?.key ?? sha256?.slice(0, 16),
    replyKeys: said.map((block) => block.key),
    ...(context &&
      formatOf(context).holdsHistory && {
        heldAs: [reply?.id, context.held.find(({ kind }) => kind === "conversation")?.id].flatMap(
          (id) => id?.slice(0, 300) ?? [],
        ),
        callIds: calls.flatMap(({ callId }) => (callId && callId.length <= 100 ? callId : [])),
      }),
  };
}

/** One observation for each cause: the first, with the gravest severity. Each tagged text may yet return by itself. */
function merge(observations: Observation[]): Observation[] {
  const groups = Map.groupBy(observations, (each) => causeKey(each) + each.withdrawnBy);
  return [...groups.values()].slice(0, MAX_ITEMS).map((group) => ({
    ...group[0]!,
    severity: group.map((each) => each.severity).reduce(graver),
    count: group.length > 1 ? group.length : undefined,
  }));
}

function cacheOf(
  { context, at }: StepInput,
  parent: Parent | undefined,
  usage: Usage,
  tariff: Tariff,
): CacheVerdict | undefined {
  const cache = parent && context && judgeCache(parent, context, at, usage);
  if (!cache?.rebilled) return cache;
  const areWritten = cache.miss !== "no_marker" && Boolean(cache.needsMarkers ?? usage.cacheWrite);
  return { ...cache, cost: missCost(cache.rebilled, usage.prompt ?? 0, areWritten, tariff) };
}

const unlessEmpty = <Item>(items: Item[]): Item[] | undefined => (items.length > 0 ? items : undefined);

export function analyseStep(input: StepInput, around: Surroundings): StepSummary {
  const { history, parent, records, tags, overrides } = around;
  const { context, ending, reply, agent, url, at } = input;
  const blocks = context?.blocks ?? [];
  const entering = context ? enteringBlocks(context, parent) : [];
  const lastTurn = blocks.findLastIndex((block) => block.role === "assistant");
  const newResults = entering.filter((index) => index > lastTurn && blocks[index]!.kind === "tool_result");
  const joins = joinTools(blocks, entering, records, agent, history.isUsuallyInMessage).map((join) =>
    input.redacted || join.record.redacted ? despiteRedaction(join, blocks[join.block]!) : join,
  );
  const afterGap = around.afterGap || (parent !== undefined && history.hasUnparsedSince(agent, parent.index));
  const known = { context, ending, reply, parent, afterGap, entering, newResults, records, joins, tags, history };

  const described = describe(input, entering);
  const tariff = { models: [reply?.model, context?.model], url, at, overrides };
  const isAnswered = described.state === "ok" && !reply?.refused;
  const summary: StepSummary = {
    ...described,
    ...priceOf(described.usage, tariff),
    shares: sharesOf(blocks, tags),
    parent: parent?.index,
    relation: parent?.relation,
    afterGap: (parent && afterGap) || undefined,
    links: joins.map(({ record, block, verdict }): Link => ({
      record: record.id,
      tool: record.name,
      block,
      verdict: verdict?.kind ?? "not_compared",
      inMessage: blocks[block]?.kind === "text" || undefined,
    })),
    newInstructions: entering.some((index) => isInstruction(blocks[index]!)) || undefined,
    tags: unlessEmpty(tagsPresent(known)),
    turns: unlessEmpty(recentTurns(known)),
    succeeded: [
      ...(isAnswered && described.lastKey ? [described.lastKey] : []),
      ...new Set(newResults.flatMap((index) => (blocks[index]!.isError ? [] : toolRetryKey(blocks[index]!.name)))),
    ].slice(0, MAX_ITEMS),
    cache: cacheOf(input, hasFailed(described) ? undefined : around.cacheSource, described.usage, tariff),
  };
  const facts = { ...known, summary };
  const observations = attachCauses(merge(DETECTORS.flatMap((detect) => detect(facts))), facts);
  return { ...summary, observations, losses: lossesOf(facts, observations) };
}

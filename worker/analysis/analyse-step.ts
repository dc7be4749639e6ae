// Analyses one step, once all that it is compared with has been read.
import type { Reply } from "../formats/types.ts";
import { unproducedTurns } from "./account/account.ts";
import { arrivalsOf } from "./account/arrivals.ts";
import type { CacheVerdict } from "./cache/types.ts";
import { judgeCache } from "./cache/verdict.ts";
import { type ContextBlock, isInstruction } from "./context/context.ts";
import { inheritsSetup, sentIndexOf, withoutCleared } from "./context/effective.ts";
import { isProgramAnswer } from "./context/program-text.ts";
import { isAssistant, isUserText } from "./context/turns.ts";
import { metadataValuesOf } from "./facts/step-metadata.ts";
import { toolRetryKey } from "./findings/detectors/errors.ts";
import { tagsPresent } from "./findings/detectors/evictions.ts";
import { recentTurns } from "./findings/detectors/loops.ts";
import { sentRetrievals } from "./findings/detectors/retrieval.ts";
import { finishesReply } from "./findings/detectors/token-limits.ts";
import { observe } from "./findings/observe.ts";
import type { StepFacts } from "./findings/step-facts.ts";
import type { FollowedTask } from "./harm/follow-task.ts";
import { newBlocksOf } from "./late/new-blocks.ts";
import { mayJoinsShift } from "./late/untimed-calls.ts";
import type { Parent } from "./lineage/parent.ts";
import { advancesConversation, extendsHeldHistory, extendsRequest, isSameConversation } from "./lineage/relation.ts";
import { promptKeysOf } from "./prompts/prompt.ts";
import { sessionPrefixOf } from "./prompts/session-prefix.ts";
import { lossesOf } from "./quality/losses.ts";
import { describeStep, previewOf, resultPreviewsOf, type StepInput, unlessEmpty } from "./summary/describe-step.ts";
import { hasFailed } from "./summary/step-state.ts";
import type { Share, StepSummary } from "./summary/step-summary.ts";
import { missCost, type ModelOverrides, priceOf, type Tariff } from "./tokens/pricing.ts";
import { sharesOf } from "./tokens/shares.ts";
import { bringsResultOf, doubtfulCallOf } from "./tools/doubtful-call.ts";
import { hasUnjoinedResultMessage } from "./tools/result-messages.ts";
import { despiteRedaction, despiteRunning, type Join, joinTools } from "./tools/tool-join.ts";

/** The most results and successes that a summary lists. */
const MAX_LISTED = 256;
/** The most characters in which a program says that a tool returned nothing. */
const LONGEST_EMPTY_NOTICE = 120;

export interface Surroundings extends Pick<
  StepFacts,
  "context" | "parent" | "account" | "afterGap" | "records" | "history" | "tags"
> {
  task: FollowedTask;
  /** Empty unless the step is the next turn after its parent. */
  parentReply: ContextBlock[];
  /** The parent, or if that failed the last step before it that did not. */
  cacheSource: Parent | undefined;
  overrides: ModelOverrides;
}

function joinResults({ agent, redacted, at }: StepInput, { context, account, records, history }: Surroundings): Join[] {
  const blocks = context?.blocks ?? [];
  const joins = joinTools(blocks, account.entering, records, agent, history.isUsuallyInMessage);
  return joins
    .map((join) => despiteRunning(join, blocks[join.block]!, at))
    .map((join) => (redacted || join.record.redacted ? despiteRedaction(join, blocks[join.block]!) : join));
}

function judgeCacheOf(
  step: Pick<StepSummary, "at" | "usage" | "state">,
  reply: Reply | undefined,
  { context, cacheSource }: Surroundings,
  tariff: Tariff,
): CacheVerdict | undefined {
  const { at, usage } = step;
  if (!context || !cacheSource || hasFailed(step)) return undefined;
  const cache = judgeCache(cacheSource, context, at, usage, reply);
  if (!cache?.rebilled) return cache;
  const areWritten = cache.miss !== "no_marker" && Boolean(cache.needsMarkers ?? usage.cacheWrite);
  return { ...cache, cost: missCost(cache.rebilled, usage.prompt ?? 0, areWritten, tariff) };
}

/** What a step's summary keeps of its place in a conversation. */
function placeOf({
  context,
  parent,
  account,
  afterGap,
  history,
  task,
}: Surroundings): Partial<StepSummary> & Pick<StepSummary, "conversation"> {
  const blocks = context?.blocks ?? [];
  const entering = account.entering.map((index) => blocks[index]!);
  const earlier = parent && isSameConversation(parent) && !parent.isForgotten ? parent.summary : undefined;
  const question = entering.findLast(isUserText);
  // The user spoke again, and the model's last answer came along.
  const hasUserSpoken = account.entering.some((index) => isUserText(blocks[index]) && !isProgramAnswer(blocks, index));
  const carriesAnswer = hasUserSpoken && !earlier?.called && Boolean(account.reply?.turn.length);
  const edited = parent?.alignment.changed.flatMap(([, now]) => blocks[now] ?? []) ?? [];
  const isHistoryIntact =
    !parent?.compaction && !parent?.isForgotten && (parent === undefined || isSameConversation(parent));
  return {
    parent: parent?.index,
    relation: parent?.relation,
    conversation: earlier?.conversation ?? history.summaries.length,
    afterGap: (parent && afterGap) || undefined,
    isForgotten: parent?.isForgotten,
    carriesHistory: (earlier && (earlier.carriesHistory ?? (carriesAnswer || extendsHeldHistory(parent)))) || undefined,
    lastSpeaker: context && history.stepThatSpokeLast(context),
    uncapturedTurns: (isHistoryIntact && unproducedTurns(account, blocks).length) || undefined,
    task: task.state,
    statedTask: task.stated,
    userText: previewOf(question),
    newInstructions: [...entering, ...edited].some(isInstruction) || undefined,
  };
}

/** What a step's summary keeps of its prompt. */
function promptOf(
  step: Pick<StepSummary, "setupKey" | "usage" | "state">,
  { metadata }: StepInput,
  { context, parent }: Surroundings,
  tariff: Tariff,
): Pick<StepSummary, "prompt" | "sessionPrefix"> {
  if (!context) return {};
  // Folding slots is slow, and most steps have their parent's prompt, or leave it with the provider.
  const isHeld = extendsHeldHistory(parent) && inheritsSetup(context, "instructions");
  if (parent && (isHeld || parent.summary.setupKey === step.setupKey)) return { prompt: parent.summary.prompt };
  const values = metadataValuesOf(metadata);
  const prefix = parent ? undefined : sessionPrefixOf(context, step, values);
  const dollars = prefix && missCost(prefix.tokens, step.usage.prompt ?? 0, Boolean(step.usage.cacheWrite), tariff);
  return { prompt: promptKeysOf(context, values), sessionPrefix: prefix && { ...prefix, dollars } };
}

/** A tool that threw has no result to compare, and that leaves nothing unchecked. */
function isUnchecked({ record, block, verdict }: Join, blocks: ContextBlock[], step: StepInput): boolean {
  if (record.error !== undefined) return false;
  if (record.result === undefined) return true;
  if (verdict?.kind !== "not_compared") return false;
  // A record of null or nothing accounts for a stock phrase such as "OK". Anything longer came from somewhere else.
  const isUnaccounted = record.result.saysNothing && blocks[block]!.text.length > LONGEST_EMPTY_NOTICE;
  return isUnaccounted || record.redacted || step.redacted === true;
}

/** What a step's summary keeps of the tool results that entered it. */
function resultsOf(
  facts: Omit<StepFacts, "summary">,
  step: StepInput,
): Pick<StepSummary, "results" | "resultPreviews" | "links" | "hasResultMessage"> {
  const { context, parent, account, arrivals, joins, newResults } = facts;
  const followsCalls = advancesConversation(parent) && parent?.summary.called !== undefined;
  const blocks = context?.blocks ?? [];
  const results = account.entering.filter((index) => blocks[index]!.kind === "tool_result").slice(-MAX_LISTED);
  return {
    results: results.map((index) => sentIndexOf(blocks, index)),
    resultPreviews: resultPreviewsOf(newResults.map((index) => blocks[index]!)),
    links: joins.map(({ record, block, verdict }) => ({
      record: record.id,
      tool: record.name,
      block: sentIndexOf(blocks, block),
      verdict: verdict?.kind ?? "not_compared",
      inMessage: blocks[block]?.kind === "text" || undefined,
      isUnchecked: isUnchecked({ record, block, verdict }, blocks, step) || undefined,
    })),
    hasResultMessage: hasUnjoinedResultMessage(arrivals, followsCalls) || undefined,
  };
}

/** The tokens of the parent's request that the provider holds, and adds to this one. */
function heldShares({ context, parent, parentReply }: Surroundings): Share[] {
  if (!context || !parent || !extendsHeldHistory(parent)) return [];
  const isCompacted = parentReply.some((block) => block.isCompaction);
  return parent.summary.shares.filter(({ role, label }) => {
    if (role !== "system") return !isCompacted;
    return inheritsSetup(context, label === "tool_schema" ? "tools" : "instructions");
  });
}

/** The keys of what went well here, and may have failed before: the call itself, and tools. */
function successesOf(
  { state, lastKey }: Pick<StepSummary, "state" | "lastKey">,
  { context, reply, newResults, account }: Omit<StepFacts, "summary">,
): string[] {
  // A step that goes on from an answer retries nothing, though it may end in the same result as an earlier one did.
  const isAnswered = state === "ok" && !reply?.refused && !reply?.cutOff && !account.reply?.turn.length;
  const results = newResults.flatMap((index) => context?.blocks[index] ?? []);
  const tools = new Set(results.filter((block) => !block.isError).map((block) => toolRetryKey(block.name)));
  return [...(isAnswered && lastKey ? [lastKey] : []), ...tools].slice(0, MAX_LISTED);
}

export function analyseStep(input: StepInput, around: Surroundings): StepSummary {
  const { context, account, tags, overrides } = around;
  const { ending, reply, replyBlocks, url, at } = input;
  const blocks = context?.blocks ?? [];
  const lastTurn = blocks.findLastIndex(isAssistant);
  const joins = joinResults(input, around);
  const known = {
    ...around,
    sent: input.context,
    refusal: input.refusal,
    keepsHistory: input.keepsHistory === true,
    ending,
    reply,
    replyBlocks,
    lostTask: around.task.lost,
    newResults: account.entering.filter((index) => index > lastTurn && blocks[index]!.kind === "tool_result"),
    joins,
    arrivals: arrivalsOf(blocks, account, around.parent, joins),
  };

  const heldReply = extendsHeldHistory(around.parent) ? around.parentReply : [];
  const seen = context ? withoutCleared(context, reply?.cleared) : [];
  const described = describeStep(input, context);
  const tariff = { models: [reply?.model, context?.model], url, at, tier: described.usage.tier, overrides };
  const doubted = around.parent?.summary.doubtfulCall;
  const summary: StepSummary = {
    ...described,
    ...priceOf(described.usage, tariff),
    ...placeOf(around),
    ...promptOf(described, input, around, tariff),
    metadata: around.history.metadata.describe(input.metadata),
    ...resultsOf(known, input),
    shares: sharesOf([...heldReply, ...seen], tags, heldShares(around)),
    retrieved: unlessEmpty(sentRetrievals(known)),
    tags: unlessEmpty(tagsPresent(known)),
    newBlocks: context && newBlocksOf(blocks, heldReply, around.parent?.context.blocks),
    joinsMayShift: mayJoinsShift(blocks, account.entering, around.records, joins) || undefined,
    turns: unlessEmpty(recentTurns(known)),
    doubtfulCall: doubtfulCallOf(
      input.context,
      replyBlocks,
      extendsRequest(around.parent) ? around.parent?.context : undefined,
    ),
    bringsDoubtfulResult: (doubted && bringsResultOf(doubted, known.arrivals)) || undefined,
    finishesReply: finishesReply(known) || undefined,
    succeeded: successesOf(described, known),
    cache: judgeCacheOf(described, reply, around, tariff),
  };
  const facts = { ...known, summary };
  const observations = observe(facts);
  return { ...summary, observations, losses: lossesOf(facts, observations) };
}

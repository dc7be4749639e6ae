// Analyses one step, given the step that it continues and the tool calls around it.
import type { Reply, Role } from "../formats/types.ts";
import { UNKNOWN_USAGE } from "../formats/usage.ts";
import { clip } from "../text.ts";
import { type Context, type ContextBlock, isConversation } from "./context.ts";
import { budgetOverflow } from "./detectors/budget.ts";
import { droppedContent, laterCuts } from "./detectors/lost-content.ts";
import { toolResultFaults } from "./detectors/tool-results.ts";
import type { Detector } from "./facts.ts";
import { causeKey, graver, type Observation } from "./findings.ts";
import type { History } from "./history.ts";
import type { Parent } from "./lineage.ts";
import { priceOf, providerOf } from "./pricing.ts";
import { type Ending, type Link, type Share, stateOf, type StepSummary } from "./summary.ts";
import { labelOf } from "./tokens.ts";
import { joinTools, type ToolRecord } from "./tool-join.ts";

/** Raise this when a change alters what analysis says of a stored step. Every trace is then analysed again. */
export const ANALYSIS_VERSION = "1";

const DETECTORS: Detector[] = [toolResultFaults, droppedContent, laterCuts, budgetOverflow];

const PREVIEW_LENGTH = 120;
const NAME_LENGTH = 100;
/** A step's summary stays small whatever its request holds. */
const MAX_ITEMS = 64;

export interface StepInput extends Pick<StepSummary, "id" | "at" | "size" | "endedAt" | "agent" | "mark" | "unparsed"> {
  url?: string;
  context?: Context;
  ending?: Ending;
  reply?: Reply;
  replyBlocks: ContextBlock[];
}

export interface Surroundings {
  history: History;
  parent: Parent | undefined;
  records: ToolRecord[];
  /** Whether the sender reported lost records between the parent and this step. */
  afterGap: boolean;
}

const shortName = (name: string | null | undefined): string | undefined => (name ? clip(name, NAME_LENGTH) : undefined);

function sharesOf(blocks: ContextBlock[]): Share[] {
  const shares = new Map<string, Share>();
  for (const block of blocks) {
    const isToolUse = block.kind === "tool_call" || block.kind === "tool_result";
    const label = labelOf(block);
    const name = (isToolUse && shortName(block.name)) || null;
    const tool = shares.size < 4 * MAX_ITEMS || shares.has(`${block.role} ${label} ${name}`) ? name : null;
    const key = `${block.role} ${label} ${tool}`;
    if (!shares.has(key)) shares.set(key, [block.role, label, tool, 0]);
    shares.get(key)![3] += block.tokens ?? 0;
  }
  return [...shares.values()];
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
  if (!parent || parent.relation === "held" || parent.relation === "sibling") return [...blocks.keys()];
  const grown = parent.alignment.changed.filter(
    ([a, b]) => blocks[b]!.kind === "text" && blocks[b]!.bytes > parent.context.blocks[a]!.bytes,
  );
  return [...parent.alignment.added, ...grown.map(([, b]) => b)].sort((a, b) => a - b);
}

function describe({ url, context, ending, reply, replyBlocks, ...known }: StepInput, entering: number[]): StepSummary {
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
    ...priceOf(usage, [reply?.model, context?.model], url, known.at),
    shares: sharesOf(blocks),
    unmeasured: blocks.filter((block) => block.tokens === null).length || undefined,
    messages: messageCounts(blocks),
    hasHeldContext: Boolean(context?.held.length) || undefined,
    userText: preview(
      entering.map((at) => blocks[at]!).findLast((block) => block.role === "user" && block.kind === "text"),
    ),
    replyText: preview(said.find((block) => block.kind === "text")),
    called: calls.length > 0 ? calls.map((block) => shortName(block.name) ?? "") : undefined,
    results: entering.filter((at) => blocks[at]!.kind === "tool_result").slice(-4 * MAX_ITEMS),
    lastKey: blocks.findLast(isConversation)?.key,
    replyKeys: said.map((block) => block.key),
    replyId: context?.format === "openai-responses" ? reply?.id?.slice(0, 300) : undefined,
  };
}

/** One observation for each cause: the first, with the gravest severity and the sum of the bytes. */
function merge(observations: Observation[]): Observation[] {
  return [...Map.groupBy(observations, causeKey).values()].slice(0, MAX_ITEMS).map((group) => ({
    ...group[0]!,
    severity: group.map((each) => each.severity).reduce(graver),
    count: group.length > 1 ? group.length : undefined,
  }));
}

export function analyseStep(input: StepInput, { history, parent, records, afterGap }: Surroundings): StepSummary {
  const { context, reply, agent } = input;
  const entering = context ? enteringBlocks(context, parent) : [];
  const joins = context ? joinTools(context.blocks, entering, records, agent, history.isUsuallyInMessage) : [];
  const links = joins.map(({ record, block, verdict }): Link => ({
    record: record.id,
    tool: record.name,
    block,
    verdict: verdict?.kind ?? "not_compared",
    inMessage: context?.blocks[block]?.kind === "text" || undefined,
  }));
  const summary = { ...describe(input, entering), parent: parent?.index, relation: parent?.relation, links };
  const isUnsure = afterGap || (parent !== undefined && history.hasUnreadSince(agent, parent.index));
  const facts = { summary, context, reply, parent, afterGap: isUnsure, joins };
  return { ...summary, observations: merge(DETECTORS.flatMap((detect) => detect(facts))) };
}

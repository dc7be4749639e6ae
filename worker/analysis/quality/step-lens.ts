// A stored step's context as a lens, with a segment for each message.
import { combined } from "../../../sdk/src/core/lens/continuity.ts";
import { endsOf, READ_LENGTH } from "../../../sdk/src/core/lens/features.ts";
import { ContextLens, type SegmentOptions } from "../../../sdk/src/core/lens/index.ts";
import { formatOf } from "../../formats/registry.ts";
import { contextSizeOf } from "../../formats/usage.ts";
import { type Context, type ContextBlock, isConversation, sumTokens } from "../context/context.ts";
import type { Tags } from "../context/tags.ts";
import type { Severity } from "../findings/severity.ts";
import { TASK_LENGTH } from "../harm/task.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { apportion } from "../tokens/estimate.ts";
import type { Losses } from "./loss-record.ts";
import { importanceOf, lossWithout } from "./losses.ts";
import type { Scope } from "./scope.ts";

/** The characters that one lens reads. It takes about 15 bytes of memory for each. */
const LENS_LENGTH = 3_000_000;
/** What a message takes apart from its text, in characters. */
const MESSAGE_LENGTH = 80;

/** A message's importance is that of the most important among this many of its blocks. */
const MAX_WEIGHED_BLOCKS = 1000;

/** A message, or a field of the request that is outside the messages, such as its tools. */
interface Message {
  path: string;
  blocks: ContextBlock[];
}

export interface StepLens {
  lens: ContextLens;
  /** Set if the context is too long to read whole: the characters that were read of each longer message. */
  readLength: number | undefined;
  /** For a segment's id: where it is in the request, and its blocks. */
  places: Map<string, Message>;
}

/** What a context is judged against. */
export interface LensOptions {
  /** Undefined if the model's window is unknown. Fullness is then not judged. */
  capacity: number | undefined;
  task: string | undefined;
  /** The text of the first request, which is kept longest whatever the task is. */
  request: string | undefined;
  tags: Tags;
  scope: Scope;
}

/** The path of the message that holds a block, or else of the top-level field. */
export const messagePathOf = ({ path, message }: ContextBlock): string =>
  (message === undefined ? /^\w+/ : /^\w+(\[\d+\])?/).exec(path)?.[0] ?? path;

/** The text that the lens reads for a block. */
function wordsOf(block: ContextBlock): string {
  const { kind, name, text, key } = block;
  if (kind === "reasoning" || block.isCompaction) return "";
  // Its hash lets the lens see the same image as a repeat. Spaces keep the hash from being taken for a word.
  if (kind === "media") return key.slice(-16).split("").join(" ");
  return kind === "tool_call" ? `${name} ${text}` : text;
}

/** How much of each text can be read. Undefined if that is all that the lens would read anyway. */
function readLengthOf(texts: string[]): number | undefined {
  const total = (most: number): number =>
    texts.reduce((sum, text) => sum + MESSAGE_LENGTH + Math.min(text.length, most), 0);
  let length = READ_LENGTH;
  while (length > 2 && total(length) > LENS_LENGTH) length = 2 * Math.floor(length * 0.45);
  return length < READ_LENGTH ? length : undefined;
}

function roleOf(blocks: ContextBlock[]): SegmentOptions["role"] {
  const { role } = blocks.find((block) => block.role === "tool") ?? blocks[0]!;
  return role === "other" ? undefined : role;
}

/** The blocks that the next request cannot do without. */
function neededBlocks(context: Context, tags: Tags): Set<ContextBlock> {
  const conversation = context.blocks.filter(isConversation);
  const last = conversation.at(-1);
  const needed = [
    // The lens keeps an unread result out of plans by itself, and can still advise cutting it.
    last?.role === "tool" ? undefined : last,
    // The user's last words can share a message with tool results, where the lens would not see them.
    conversation.findLast(({ role }) => role === "user"),
    formatOf(context).turns.opensWithUser ? conversation[0] : undefined,
    ...context.blocks.filter((block) => block.isCompaction || tags.in(block).length > 0),
  ];
  return new Set(needed.filter((block) => block !== undefined));
}

/**
 * For each message, the ids that tie it to others. The lens evicts messages that share a tool call's id together, and
 * the same means keeps together what a provider would refuse apart.
 */
function tiesOf(messages: Message[], context: Context): string[][] {
  const { alternates } = formatOf(context).turns;
  const isAssistant = (index: number): boolean => messages[index]?.blocks[0]?.role === "assistant";
  // Some formats spread one turn over several items, and refuse reasoning without what followed it. Where roles must
  // alternate, a turn goes with its answer.
  const isTiedToNext = (index: number): boolean => isAssistant(index) && (isAssistant(index + 1) || alternates);
  const blockIndexes = new Map(context.blocks.map((block, index) => [block, index]));
  const callOf = (block: ContextBlock): number | undefined =>
    block.kind === "tool_call" ? blockIndexes.get(block) : block.call;
  return messages.map(({ blocks }, index) => {
    const ids = blocks.flatMap((block) => callOf(block) ?? []).map(String);
    if (isTiedToNext(index - 1)) ids.push(`turn ${index}`);
    if (isTiedToNext(index)) ids.push(`turn ${index + 1}`);
    return ids;
  });
}

const segmentId = (index: number): string => `m${index}`;

/** Divides the input that the provider reported between the history that it holds and each message. */
function tokenCountsOf(
  messages: Message[],
  context: Context,
  prompt: number | null,
): { held: number; byMessage: number[] } {
  const estimates = messages.map(({ blocks }) => sumTokens(blocks));
  if (!prompt) return { held: 0, byMessage: estimates };
  const held = context.held.length > 0 ? Math.max(0, prompt - sumTokens(context.blocks)) : 0;
  return { held, byMessage: apportion(prompt - held, estimates) };
}

/**
 * The least and the most that a context can have lost, by the gravest finding that bears on it. Bytes alone would make
 * routine trimming look worse than a lost task. The lens warns of collapse from a loss of over 0.5.
 */
const LOSS_BY_HARM: Record<Severity, { least: number; most: number }> = {
  high: { least: 0.55, most: 1 },
  medium: { least: 0.25, most: 0.5 },
  low: { least: 0, most: 0.5 },
  info: { least: 0, most: 0.5 },
};

function recordLosses(lens: ContextLens, losses: Losses | undefined, harm: Severity): void {
  const { least, most } = LOSS_BY_HARM[harm];
  const measured = combined([losses?.lasting ?? 0, losses?.fading ?? 0]);
  const total = Math.min(most, Math.max(least, measured));
  const recent = Math.min(total, losses?.recent ?? 0);
  const older = lossWithout(total, recent);
  if (older > 0) lens.recordLoss(older, { recent: false });
  if (recent > 0) lens.recordLoss(recent);
}

const suppressedPatternsOf = ({ unjudged }: Scope): string[] => [
  ...(unjudged.coherence ? ["fracture"] : []),
  ...(unjudged.relevance ? ["gap"] : []),
];

export function lensOf(context: Context, { usage, losses }: StepSummary, options: LensOptions): StepLens {
  const { capacity, task, tags, scope } = options;
  const messages = [...Map.groupBy(context.blocks, messagePathOf)].map(([path, blocks]) => ({ path, blocks }));
  const tokens = tokenCountsOf(messages, context, contextSizeOf(usage));
  const ties = tiesOf(messages, context);
  const texts = messages.map(({ blocks }) => blocks.map(wordsOf).join("\n") || " ");
  const readLength = readLengthOf(texts);

  const request = context.blocks.find(({ role, text }) => role === "user" && text === options.request);
  const needed = neededBlocks(context, tags);
  const protectionOf = (blocks: ContextBlock[]): SegmentOptions["protection"] => {
    if (roleOf(blocks) === "system" || blocks.some((block) => needed.has(block))) return "pinned";
    return request && blocks.includes(request) ? "seed" : "default";
  };
  const segments = messages.map(({ blocks }, index) => ({
    content: readLength ? endsOf(texts[index]!, readLength) : texts[index]!,
    id: segmentId(index),
    role: roleOf(blocks),
    toolCallIds: ties[index],
    tokenCount: tokens.byMessage[index],
    importance: Math.max(...blocks.slice(0, MAX_WEIGHED_BLOCKS).map((block) => importanceOf(block, request, tags))),
    protection: protectionOf(blocks),
  }));

  const lens = new ContextLens({
    capacity: capacity ?? Number.MAX_SAFE_INTEGER,
    suppressedPatterns: suppressedPatternsOf(scope),
  });
  if (task?.trim()) lens.setTask(task.trim().slice(0, TASK_LENGTH));
  if (tokens.held > 0)
    lens.seed([{ id: "held", content: " ", role: "system", protection: "pinned", tokenCount: tokens.held }]);
  // The lens counts its pinned tokens after each addition, so the segments go in as one batch. Unlike `add`, `seed` also
  // takes no baseline, which a context that is seen only once cannot have.
  lens.seed(segments);
  recordLosses(lens, losses, scope.harm);
  return { lens, readLength, places: new Map(messages.map((message, index) => [segmentId(index), message])) };
}

// A stored step's context as a lens, with a segment for each message.
import { combined } from "../../../sdk/src/core/lens/continuity.ts";
import { endsOf, READ_LENGTH } from "../../../sdk/src/core/lens/features.ts";
import { ContextLens, type SegmentOptions } from "../../../sdk/src/core/lens/index.ts";
import { formatOf } from "../../formats/registry.ts";
import { type Context, type ContextBlock, isConversation, sumTokens } from "../context/context.ts";
import { importanceOf, TASK_LENGTH } from "./losses.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import type { Tags } from "../context/tags.ts";
import { apportion } from "../tokens/estimate.ts";

/** The characters that one lens reads. It takes about 15 bytes of memory for each. */
const LENS_LENGTH = 3_000_000;
/** What a message takes apart from its text, in characters. */
const MESSAGE_LENGTH = 80;

export interface StepLens {
  lens: ContextLens;
  /** Set if the context is too long to read whole: the characters that were read of each longer message. */
  readLength: number | undefined;
  /** For a segment's id: where it is in the request, and its blocks. */
  places: Map<string, { path: string; blocks: ContextBlock[] }>;
}

export interface Framing {
  /** Undefined if the model's window is unknown. Fullness is then not judged. */
  capacity: number | undefined;
  task: string | undefined;
  /** The text of the first request, which is kept longest whatever the task is. */
  request: string | undefined;
  tags: Tags;
}

const pathOf = ({ path, message }: ContextBlock): string =>
  (message === undefined ? /^\w+/ : /^\w+(\[\d+\])?/).exec(path)?.[0] ?? path;

function wordsOf(block: ContextBlock): string {
  const { kind, name, text, key } = block;
  if (kind === "reasoning" || block.isCompaction) return "";
  // A digest, a letter at a time, shows the same image as a repeat and gives no terms.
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

export function lensOf(context: Context, { usage, losses }: StepSummary, framing: Framing): StepLens {
  const { capacity, task, tags } = framing;
  const lens = new ContextLens({ capacity: capacity ?? Number.MAX_SAFE_INTEGER });
  if (task?.trim()) lens.setTask(task.trim().slice(0, TASK_LENGTH));
  const messages = [...Map.groupBy(context.blocks, pathOf)];
  const estimates = messages.map(([, blocks]) => sumTokens(blocks));
  const estimate = sumTokens(context.blocks);
  const unseen = context.held.length > 0 ? Math.max(0, (usage.prompt ?? 0) - estimate) : 0;
  const counts = usage.prompt ? apportion(usage.prompt - unseen, estimates) : estimates;
  if (unseen > 0) lens.seed([{ id: "held", content: " ", role: "system", protection: "pinned", tokenCount: unseen }]);

  const request = context.blocks.find(({ role, text }) => role === "user" && text === framing.request);
  const spoken = context.blocks.filter(isConversation);
  const needed = new Set([
    // The lens keeps an unread result out of plans by itself, and can still advise cutting it.
    spoken.at(-1)?.role === "tool" ? undefined : spoken.at(-1),
    // It can share a message with tool results, where the lens would not see it.
    spoken.findLast(({ role }) => role === "user"),
    formatOf(context).turns.opensWithUser ? spoken[0] : undefined,
  ]);
  const isNeeded = (block: ContextBlock): boolean =>
    needed.has(block) || block.isCompaction || tags.in(block).length > 0;
  const isAssistant = (at: number): boolean => messages[at]?.[1][0]?.role === "assistant";
  // Some formats spread one turn over several items, and refuse reasoning without what followed it.
  // Where roles take turns, a turn goes with its answer.
  const leadsOn = (at: number): boolean =>
    isAssistant(at) && (isAssistant(at + 1) || formatOf(context).turns.alternates);
  const indexes = new Map(context.blocks.map((block, at) => [block, at]));
  const texts = messages.map(([, blocks]) => blocks.map(wordsOf).join("\n") || " ");
  const readLength = readLengthOf(texts);
  const places: StepLens["places"] = new Map();
  const segments = messages.map(([path, blocks], at): SegmentOptions & { content: string } => {
    const id = `m${at}`;
    const role = roleOf(blocks);
    const isKept = role === "system" || blocks.some(isNeeded);
    const toolCallIds = blocks
      .flatMap((block) => (block.kind === "tool_call" ? indexes.get(block)! : (block.call ?? [])))
      .map(String);
    if (leadsOn(at - 1)) toolCallIds.push(`turn ${at}`);
    if (leadsOn(at)) toolCallIds.push(`turn ${at + 1}`);
    places.set(id, { path, blocks });
    return {
      content: readLength ? endsOf(texts[at]!, readLength) : texts[at]!,
      id,
      role,
      toolCallIds,
      tokenCount: counts[at],
      importance: Math.max(...blocks.slice(0, 1000).map((block) => importanceOf(block, request, tags))),
      protection: isKept ? "pinned" : request && blocks.includes(request) ? "seed" : "default",
    };
  });
  // One batch, since the lens counts its pinned tokens after each addition. With no `add` there is no baseline.
  lens.seed(segments);

  const [lasting = 0, fading = 0, recent = 0] = losses ?? [];
  const older = Math.max(0, 1 - (1 - combined([lasting, fading])) / (1 - recent || 1));
  if (older > 0) lens.recordLoss(older, { recent: false });
  if (recent > 0) lens.recordLoss(recent);
  return { lens, readLength, places };
}

// A stored step's context as a lens, with a segment for each message.
import { combined } from "../../sdk/src/lens/continuity.ts";
import { featuresOf } from "../../sdk/src/lens/features.ts";
import { ContextLens, type SegmentOptions } from "../../sdk/src/lens/index.ts";
import { type Context, type ContextBlock, sumTokens } from "./context.ts";
import { importanceOf } from "./losses.ts";
import type { StepSummary } from "./summary.ts";
import type { Tags } from "./tags.ts";
import { apportion } from "./tokens.ts";

const TASK_LENGTH = 2000;
const TELLING_TERMS = 3;

/** The first thing that a user asked, past any greeting. */
export const firstRequest = ({ blocks }: Context): ContextBlock | undefined =>
  blocks.find(
    ({ role, kind, text }) =>
      role === "user" && kind === "text" && featuresOf(text.slice(0, TASK_LENGTH)).terms.size >= TELLING_TERMS,
  );

export interface StepLens {
  lens: ContextLens;
  /** For a segment's id: where it is in the request, and its blocks. */
  places: Map<string, { path: string; blocks: ContextBlock[] }>;
}

export interface Framing {
  /** Undefined if the model's window is unknown. Fullness is then not judged. */
  capacity: number | undefined;
  task: string | undefined;
  tags: Tags;
}

const pathOf = ({ path, message }: ContextBlock): string =>
  (message === undefined ? /^\w+/ : /^\w+(\[\d+\])?/).exec(path)?.[0] ?? path;

const textOf = (blocks: ContextBlock[]): string =>
  blocks
    .flatMap(({ kind, name, text }) => (kind === "reasoning" ? [] : kind === "tool_call" ? `${name} ${text}` : text))
    .join("\n") || " ";

function roleOf(blocks: ContextBlock[]): SegmentOptions["role"] {
  const { role } = blocks.find((block) => block.role === "tool") ?? blocks[0]!;
  return role === "other" ? undefined : role;
}

export function lensOf(context: Context, { usage, losses }: StepSummary, { capacity, task, tags }: Framing): StepLens {
  const lens = new ContextLens({ capacity: capacity ?? Number.MAX_SAFE_INTEGER });
  if (task?.trim()) lens.setTask(task.trim().slice(0, TASK_LENGTH));
  const messages = [...Map.groupBy(context.blocks, pathOf)];
  const estimates = messages.map(([, blocks]) => sumTokens(blocks));
  const estimate = sumTokens(context.blocks);
  const unseen = context.held.length > 0 ? Math.max(0, (usage.prompt ?? 0) - estimate) : 0;
  const counts = usage.prompt === null ? estimates : apportion(usage.prompt - unseen, estimates);
  if (unseen > 0) lens.add(" ", { id: "held", role: "system", protection: "pinned", tokenCount: unseen });

  const request = context.blocks.find(({ role, text }) => role === "user" && task !== undefined && text === task);
  const indexes = new Map(context.blocks.map((block, at) => [block, at]));
  const places: StepLens["places"] = new Map();
  messages.forEach(([path, blocks], at) => {
    const id = `m${at}`;
    const role = roleOf(blocks);
    const isKept = role === "system" || at === messages.length - 1 || blocks.some((block) => tags.in(block).length > 0);
    const toolCallIds = blocks
      .flatMap((block) => (block.kind === "tool_call" ? indexes.get(block)! : (block.call ?? [])))
      .map(String);
    // Some formats spread one turn over several items, and refuse reasoning without what followed it.
    const [previous, next] = [at - 1, at + 1].map(
      (other) => role === "assistant" && messages[other]?.[1][0]?.role === "assistant",
    );
    if (previous) toolCallIds.push(`turn ${at}`);
    if (next) toolCallIds.push(`turn ${at + 1}`);
    lens.add(textOf(blocks), {
      id,
      role,
      toolCallIds,
      tokenCount: counts[at],
      importance: Math.max(...blocks.slice(0, 1000).map((block) => importanceOf(block, request, tags))),
      protection: isKept ? "pinned" : request && blocks.includes(request) ? "seed" : "default",
    });
    places.set(id, { path, blocks });
  });

  const [lasting = 0, fading = 0, recent = 0] = losses ?? [];
  const older = Math.max(0, 1 - (1 - combined([lasting, fading])) / (1 - recent || 1));
  if (older > 0) lens.recordLoss(older, { recent: false });
  if (recent > 0) lens.recordLoss(recent);
  return { lens, places };
}

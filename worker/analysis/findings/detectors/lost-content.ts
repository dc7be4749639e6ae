// Content that the step continued had, and this step lacks or has in part.
import { clip, formatNumber, plural } from "../../../text.ts";
import {
  type Context,
  type ContextBlock,
  isConversation,
  isInstruction,
  sumBytes,
  sumTokens,
} from "../../context/context.ts";
import { endsInNote } from "../../diff/align.ts";
import { TELLING_BYTES } from "../../lineage/choose-parent.ts";
import type { Parent } from "../../lineage/parent.ts";
import { advancesConversation, extendsRequest } from "../../lineage/relation.ts";
import { type Cut, findEndCut, findLooseCut, isPlaceholder } from "../../text/cuts.ts";
import { related } from "../../text/similarity.ts";
import { squash } from "../../tools/result-match.ts";
import { contrast, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import { graver, severityOfLoss } from "../severity.ts";
import type { Detector } from "../step-facts.ts";
import { isSingleUse, isUnwrapped, SINGLE_USE } from "./single-use-content.ts";
import { HOW_CUT } from "./tool-results.ts";

/** How many lost blocks are looked for inside other blocks. */
const MAX_SEARCHES = 64;

/** The removed blocks whose text is nowhere: an agent may join messages, or move its instructions into one. */
function goneBlocks({ context, alignment }: Parent, after: ContextBlock[]): ContextBlock[] {
  const fresh = [...alignment.added, ...alignment.changed.map(([, b]) => b)].map((at) => after[at]!);
  const instructions = new Set(after.filter(isInstruction).map((block) => block.key));
  const note = endsInNote(context.blocks) ? context.blocks.at(-1) : undefined;
  return alignment.removed
    .map((at) => context.blocks[at]!)
    .filter((block, order) => {
      // Providers discard earlier reasoning themselves, and offering other tools loses no content.
      if (block.kind === "reasoning" || block.kind === "tool_schema" || instructions.has(block.key)) return false;
      if (block === note && (block.role === "system" || context.blocks.at(-2)?.role === "tool")) return false;
      const text = block.text.trim();
      if (block.kind === "text" && text === "") return false;
      const isInside = (other: ContextBlock): boolean =>
        other.key !== block.key && other.kind === "text" && other.text.includes(text);
      return (
        order >= MAX_SEARCHES || block.kind === "tool_call" || block.bytes < TELLING_BYTES || !fresh.some(isInside)
      );
    });
}

function dropOf(lost: ContextBlock[], parent: Parent): Pick<Observation, "byteDelta" | "evidence"> {
  const shown = lost.find((block) => block.kind === "text") ?? lost[0]!;
  return {
    byteDelta: -sumBytes(lost),
    evidence: {
      path: shown.path,
      compared_with_step: parent.index,
      messages: new Set(lost.map((block) => block.message)).size,
      bytes_before: sumBytes(lost),
      bytes_after: 0,
      tokens: sumTokens(lost),
      before: clip(shown.text, SNIPPET_LENGTH),
    },
  };
}

const AS_SINGLE_USE = { subject: "single use", severity: "info", harmlessBecause: SINGLE_USE } as const;

/** System text that gave way to far less, and other, text. */
const isSupplanted = (was: ContextBlock, now: ContextBlock): boolean =>
  isInstruction(was) && now.bytes < was.bytes / 4 && !related(was.text, now.text) && !laterCut(was, now);

export const droppedContent: Detector = ({ context, parent, afterGap }) => {
  if (!context || !parent || afterGap || !advancesConversation(parent)) return [];
  // What is gone may have moved into a new cache. Beside an old one, the history is sent in full as usual.
  const cacheOf = ({ held }: Context): string | undefined => held.find(({ kind }) => kind === "cached_content")?.id;
  if (cacheOf(context) !== undefined && cacheOf(context) !== cacheOf(parent.context)) return [];
  const gone = goneBlocks(parent, context.blocks);
  const found: Observation[] = [];
  // With history held by the provider, only the `instructions` field has to be sent again.
  const isHeld = context.held.some(({ kind }) => kind === "previous_response" || kind === "conversation");
  const instructions = gone.filter((block) => isInstruction(block) && (!isHeld || block.message === undefined));
  const firstTurn = parent.context.blocks.findIndex(isConversation);
  const prompt = instructions.filter((block) => firstTurn < 0 || parent.context.blocks.indexOf(block) < firstTurn);
  if (prompt.length > 0) {
    const isAll = !context.blocks.some(isInstruction);
    found.push({
      ...dropOf(prompt, parent),
      cause: "lost_instructions",
      severity: isAll ? "high" : "medium",
      ...(isSingleUse(prompt, parent) && AS_SINGLE_USE),
      detail: `${isAll ? "The" : "Part of the"} system prompt that step ${parent.index} had is gone (${formatNumber(sumBytes(prompt))} bytes).`,
    });
  }

  const [a, b] =
    parent.alignment.changed.find(([x, y]) => isSupplanted(parent.context.blocks[x]!, context.blocks[y]!)) ?? [];
  const was = parent.context.blocks[a ?? -1];
  if (was && was === parent.context.blocks.find(isInstruction)) {
    const { evidence, ...drop } = dropOf([was], parent);
    const now = context.blocks[b!]!;
    found.push({
      ...drop,
      cause: "lost_instructions",
      severity: "medium",
      detail: `The system prompt that step ${parent.index} had (${formatNumber(was.bytes)} bytes) gave way to another of ${formatNumber(now.bytes)}.`,
      evidence: { ...evidence, bytes_after: now.bytes, after: clip(now.text, SNIPPET_LENGTH) },
    });
  }

  const history = isHeld ? [] : gone.filter(isConversation);
  if (history.length === 0) return found;
  const drop = dropOf(history, parent);
  const what = `${plural(drop.evidence.messages ?? 0, "message")} of step ${parent.index} (${formatNumber(sumBytes(history))} bytes)`;
  if (parent.compacted) {
    return [...found, { ...drop, cause: "compacted", severity: "low", detail: `A summary replaced ${what}.` }];
  }
  const before = parent.context.blocks.filter(isConversation);
  const hasTask = history.includes(before.find((block) => block.role === "user")!);
  return [
    ...found,
    {
      ...drop,
      cause: "lost_history",
      severity: graver("medium", severityOfLoss(sumBytes(history) / sumBytes(before))),
      ...(isSingleUse(history, parent) && AS_SINGLE_USE),
      detail: `The context lost ${what}${hasTask ? ", the earliest user message among them" : ""}.`,
    },
  ];
};

/** An edit that merely makes a text shorter is no cut. */
function laterCut(was: ContextBlock, now: ContextBlock): { cut: Cut; lost: number } | undefined {
  if (was.kind === "media") return { cut: { strategy: "placeholder", kept: 0, marked: true }, lost: 1 };
  const [before, after] = [squash(was.text), squash(now.text)];
  if (before === after || after.includes(before)) return undefined;
  const isResult = was.kind === "tool_result";
  // A placeholder can be longer than a short result.
  const isReplaced = isResult && isPlaceholder(after) && !isPlaceholder(before);
  const cut: Cut | undefined =
    findEndCut(before, after) ??
    findLooseCut(before, after) ??
    (isReplaced ? { strategy: "placeholder", kept: 0, marked: true } : undefined) ??
    (isResult && after.length <= before.length / 2 ? { strategy: "unknown", kept: 0, marked: false } : undefined);
  if (!cut) return undefined;
  const lost = 1 - cut.kept / before.length;
  if (cut.marked) return { cut, lost };
  if (before.length - cut.kept < TELLING_BYTES) return undefined;
  if (isInstruction(was)) {
    // Instructions gain and lose whole sections by design. A cut by length ends inside a word, or takes most.
    const endsInWord =
      was.text.startsWith(now.text) && /^[\p{L}\p{N}][\p{L}\p{N} ]/u.test(was.text.slice(now.text.length - 1));
    return endsInWord || lost >= 0.5 ? { cut, lost } : undefined;
  }
  return isResult || cut.strategy === "tail-cut" || cut.strategy === "head-cut" || lost >= 0.15
    ? { cut, lost }
    : undefined;
}

export const laterCuts: Detector = ({ context, parent, afterGap }) => {
  if (!context || !parent || !extendsRequest(parent) || afterGap || parent.compacted) return [];
  const before = parent.context.blocks;
  return parent.alignment.changed.flatMap(([a, b]): Observation[] => {
    const [was, now] = [before[a]!, context.blocks[b]!];
    const isNote = a === before.length - 1 && b === context.blocks.length - 1 && b > a && endsInNote(before);
    const found = !isNote && was.kind !== "tool_schema" && was.kind !== "reasoning" && laterCut(was, now);
    if (!found) return [];
    const isSingleUseWrapper = a === before.length - 1 && isUnwrapped(was, now, context.blocks.at(-1)!);
    const what = was.kind === "tool_result" ? "A tool result" : isInstruction(was) ? "The system prompt" : "A message";
    return [
      {
        cause: "cut_later",
        subject: isSingleUseWrapper ? "single use" : what,
        severity: isSingleUseWrapper ? "info" : severityOfLoss(found.lost),
        harmlessBecause: isSingleUseWrapper ? SINGLE_USE : undefined,
        detail: `${what} that step ${parent.index} had whole was shortened: ${HOW_CUT[found.cut.strategy]}. It went from ${formatNumber(was.bytes)} bytes to ${formatNumber(now.bytes)}.`,
        byteDelta: now.bytes - was.bytes,
        evidence: {
          path: now.path,
          compared_with_step: parent.index,
          tool: was.name,
          strategy: found.cut.strategy,
          bytes_before: was.bytes,
          bytes_after: now.bytes,
          tokens: Math.round((was.tokens ?? 0) * found.lost),
          ...contrast(was.text, now.text),
        },
      },
    ];
  });
};

// The task of a conversation: the first thing that its user really asked. Losing it is harm, where losing other old
// content is housekeeping.
import { featuresOf } from "../../../sdk/src/core/lens/features.ts";
import { clip } from "../../text.ts";
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import { inputTurns, isAssistant, isUserText } from "../context/turns.ts";

/** The task as it is kept in the summary of the step that first held it. */
export interface Task {
  /** The key of its block. */
  key: string;
  /** Its start, to quote. This is captured text. */
  quote: string;
  /** Its words as the lens hashes them, without those that the instructions and tools have anyway. */
  terms: number[];
  /** Set if that would leave too few, so that `terms` has them all. */
  hasCommonTerms?: true;
  /** Its names, numbers and identifiers, in lower case. A paraphrase or a translation keeps these. */
  anchors: string[];
}

/** How much of a message is read as the task. */
export const TASK_LENGTH = 2000;
const QUOTE_LENGTH = 240;
/** A message with fewer is a greeting. */
const FEWEST_TERMS = 3;
const MAX_ANCHORS = 12;

/** Text that is one element from end to end, as programs send their environment, their rules and their reminders. */
const WRAPPED = /^\s*(?:#[^\n]*\n+)?<([a-z][\w -]*)[^>]*>[^]*<\/[a-z][\w -]*>\s*$/i;
const TASK_TAG = /task|user|query|question|request|prompt|issue/i;
const CONTEXT_TAG = /instructions|context|info|rules/i;
/** What a program makes the model seem to have said to its preamble. */
const ACKNOWLEDGEMENT = /^\W*(ok(ay)?|got it|understood|noted|acknowledged)\b/i;
const ACKNOWLEDGEMENT_LENGTH = 100;

const ANCHOR = /(?<=[\p{Ll},] )\p{Lu}[\p{L}\p{N}]{2,}|[\w./-]*(?:\d\d|\w[_./]\w)[\w./-]*\w/gu;

const termsOf = (text: string): Set<number> => featuresOf(text.slice(0, TASK_LENGTH)).terms;

function isPreamble({ text }: ContextBlock): boolean {
  const tag = WRAPPED.exec(text)?.[1];
  return tag !== undefined && (!TASK_TAG.test(tag) || CONTEXT_TAG.test(tag));
}

export const isAcknowledgement = ({ bytes, text }: ContextBlock): boolean =>
  bytes <= ACKNOWLEDGEMENT_LENGTH && ACKNOWLEDGEMENT.test(text);

function isAcknowledged(
  block: ContextBlock,
  blocks: ContextBlock[],
  wasReply: (block: ContextBlock) => boolean,
): boolean {
  const next = blocks[blocks.indexOf(block) + 1];
  if (!next || !isAssistant(next) || next.kind !== "text" || wasReply(next)) return false;
  return isAcknowledgement(next);
}

/** Whether the model itself answers the block, as opposed to a turn that the program wrote. */
function isPutToModel(
  block: ContextBlock,
  blocks: ContextBlock[],
  wasReply: (block: ContextBlock) => boolean,
): boolean {
  const answer = blocks.slice(blocks.indexOf(block)).find(isAssistant);
  return answer === undefined || answer.kind !== "text" || wasReply(answer);
}

/**
 * The block that states the task, past any greeting and any preamble. `wasReply` tells a real answer from one that the
 * program wrote.
 */
export function taskBlockOf(
  { blocks }: Context,
  wasReply: (block: ContextBlock) => boolean = () => false,
): ContextBlock | undefined {
  for (const turn of inputTurns(blocks)) {
    const said = turn.filter((block) => isUserText(block) && termsOf(block.text).size >= FEWEST_TERMS);
    // Programs put what they add, such as retrieved text, before the user's own words.
    const stated = said.findLast((block) => !isPreamble(block));
    if (stated && !isAcknowledged(stated, blocks, wasReply)) return stated;
    // A model that was asked with nothing but wrapped text has its task there, under a tag that we do not know.
    const last = said.at(-1);
    const isAllWrapped = turn.filter(isUserText).every(isPreamble);
    if (last && isAllWrapped && isPutToModel(last, blocks, wasReply)) return last;
  }
  return undefined;
}

export function describeTask(block: ContextBlock, { blocks }: Context): Task {
  const text = block.text.slice(0, TASK_LENGTH);
  const all = termsOf(text);
  const standing = blocks.filter((each) => !isConversation(each)).map((each) => each.text);
  const distinctive = all.difference(featuresOf(standing.join("\n")).terms);
  const hasCommonTerms = distinctive.size < FEWEST_TERMS || undefined;
  const anchors = new Set(text.match(ANCHOR)?.map((anchor) => clip(anchor.toLowerCase(), 60)));
  return {
    key: block.key,
    quote: clip(text.trim(), QUOTE_LENGTH),
    terms: [...(hasCommonTerms ? all : distinctive)],
    hasCommonTerms,
    anchors: [...anchors].slice(0, MAX_ANCHORS),
  };
}

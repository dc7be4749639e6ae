// Chooses, among earlier steps that have been read, the one that a step continues.
//
// Certain links decide first: the id of a response that the provider holds, and the id of a call that only one reply made.
// Likeness of content is for when those are missing or reused.
import { type Context, type ContextBlock, heldHistoryOf } from "../context/context.ts";
import { isAssistant, isTelling, isUserText, toolSetOf } from "../context/turns.ts";
import { related } from "../text/similarity.ts";
import { findCompaction, type RecentReply } from "./compaction.ts";
import { History } from "./history.ts";
import { addsOneTurn, endsInReplyOf, type Overlap, overlapOf } from "./overlap.ts";
import type { EarlierStep, Parent } from "./parent.ts";
import { relate } from "./relate.ts";
import { extendsRequest, isRetry, isSameConversation } from "./relation.ts";
import { asksAboutChat, doSameJob, hasInstructions, hasTools, takesOver } from "./same-job.ts";

/** The step whose parent is wanted. */
export interface LaterStep {
  context: Context;
  at: number;
  agent: string | undefined;
  /** The sender says that this agent's calls are one conversation. */
  keepsHistory: boolean;
}

export interface Clues {
  history: History;
  /** The latest replies that are long enough to be a summary, the newest first. */
  replies: RecentReply[];
}

/** `candidate` as the parent, if the request is exactly its next turn. No other step need then be read. */
export function plainParent({ context }: LaterStep, candidate: EarlierStep): Parent | undefined {
  if (context.held.length > 0 || !endsInReplyOf(candidate, context)) return undefined;
  const overlap = overlapOf(candidate, context);
  const isPlain = overlap.hasReply && addsOneTurn(overlap, context) && doSameJob(candidate.context, context);
  return isPlain ? relate(overlap, context, []) : undefined;
}

/** Of steps that do the same job, the latest first: the one whose conversation the request holds. */
function closestOf(peers: Overlap[], context: Context, history: History): Overlap {
  const [latest] = peers;
  const caller = history.stepThatMadeLastCall(context);
  // The sort is stable, so the latest wins a tie.
  const mostShared = peers.toSorted((a, b) => b.shared - a.shared || a.lost - b.lost)[0]!;
  const start = peers.find(({ index }) => index === caller) ?? mostShared;

  // The conversation may have gone on from there with no turn to show for it: the call failed, its reply was not saved,
  // or it lost history for one call and so shares less than its own parent does.
  const isLaterAttempt = (each: Overlap): boolean =>
    each.index > start.index &&
    (each.hasReply || each.hasEnd) &&
    history.descends(each.index, start.index) &&
    // Of several answers to one request, the conversation goes on from the one that it kept.
    !(start.hasReply && isRetry(each.summary));
  const closest = peers.find(isLaterAttempt) ?? start;
  if (closest.lost === 0 || closest.index === caller) return closest;

  // A run that starts again can repeat an old call and get another result. It goes on from the new start, though the old
  // run has more in common with it. So does one of several workers that begin alike.
  return peers.find((each) => (each.hasReply || each === latest) && addsOneTurn(each, context)) ?? closest;
}

/** After a compaction little or nothing is shared. What tells is a summary that the conversation did not have before. */
function isCompactionOf(latest: Overlap, closest: Overlap, { blocks }: Context, { history, replies }: Clues): boolean {
  const isOwnLine = closest.shared === 0 || history.descends(latest.index, closest.index);
  const hadDialogue = latest.context.blocks.some(isAssistant) || latest.context.held.length > 0;
  if (!isOwnLine || latest.lost === 0 || !hadDialogue) return false;
  const known = new Set([...closest.context.blocks, ...latest.context.blocks].map((block) => block.key));
  const fresh = blocks.filter((block) => !known.has(block.key));
  return findCompaction(fresh, latest, replies) !== undefined;
}

/** A shorter answer, such as "You are welcome", can be in any text by chance. */
const SHORTEST_QUOTED_ANSWER = 40;

/** Whether a message of the request quotes one of the conversation's answers, as a call for a title or a memory does. */
function quotesAnswerOf({ context: before, summary }: Overlap, { blocks }: Context): boolean {
  const answers = [before.blocks.find(isAssistant)?.text, before.blocks.findLast(isAssistant)?.text, summary.replyText];
  const openings = answers.flatMap((text = "") =>
    text.length < SHORTEST_QUOTED_ANSWER ? [] : text.slice(0, SHORTEST_QUOTED_ANSWER),
  );
  return blocks.some((block) => !isAssistant(block) && openings.some((opening) => block.text.includes(opening)));
}

/** Whether the user has edited the conversation's first message, which rightly starts it again. */
function editsOpeningOf({ context: before }: Overlap, question: ContextBlock): boolean {
  const [first, ...later] = before.blocks.filter(isUserText);
  const isEditOf = (block: ContextBlock): boolean => related(block.text, question.text);
  // If later messages are alike too, what they share is a template.
  return first !== undefined && later.length > 0 && isEditOf(first) && !later.some(isEditOf);
}

/**
 * Whether a request that holds none of the conversation's turns should have gone on from `latest`. Otherwise it is one of
 * many separate calls under the same instructions, such as a classifier's or a worker's.
 */
function forgets(latest: Overlap, { context, at, keepsHistory }: LaterStep, history: History): boolean {
  const { summary, context: before } = latest;
  const knownKeys = new Set(before.blocks.map((block) => block.key));
  const question = context.blocks.findLast(isUserText);
  const isNewQuestion = question !== undefined && !knownKeys.has(question.key);
  const hasOwnTurn = context.blocks.some((block) => history.wasReply(block) || block.isCompaction);
  const hadEnded = summary.state === "ok" && (summary.endedAt ?? summary.at) <= at;
  if (!isNewQuestion || hasOwnTurn || !hadEnded || context.held.length > 0) return false;
  // Its own question stays, with an answer that the program put together from several replies, or had rewritten.
  const isOwnQuestion = (block: ContextBlock | undefined): boolean =>
    block !== undefined && isUserText(block) && isTelling(block) && knownKeys.has(block.key);
  const isNewAnswer = (block: ContextBlock): boolean => isAssistant(block) && !knownKeys.has(block.key);
  if (context.blocks.some((block, at) => isNewAnswer(block) && isOwnQuestion(context.blocks[at - 1]))) return false;
  if (keepsHistory) return true;
  if (editsOpeningOf(latest, question) || quotesAnswerOf(latest, context)) return false;

  // A call that is made while tools are running, or with other tools, is a sub-agent's.
  if (summary.called || toolSetOf(before) !== toolSetOf(context)) return false;
  // Planners and other helpers are often asked with no instructions at all, and then only their history could link them.
  if (hasInstructions(before) !== hasInstructions(context)) return false;
  if (history.makesSeparateCalls(summary.agent)) return false;
  // Turns that no call of this trace produced prove nothing here: a program may add examples to any of its calls.
  return summary.carriesHistory === true || summary.isForgotten === true;
}

/** `candidates` are earlier steps of the same agent. Undefined if none does the same job, or holds the history. */
export function chooseParent(step: LaterStep, candidates: EarlierStep[], clues: Clues): Parent | undefined {
  const { context } = step;
  const { history, replies } = clues;
  const overlaps = candidates.map((each) => overlapOf(each, context)).sort((a, b) => b.index - a.index);
  const heldId = heldHistoryOf(context)?.id;
  if (heldId !== undefined) {
    const holder = overlaps.find((each) => each.summary.heldAs?.includes(heldId));
    return holder && relate(holder, context, [], "held");
  }

  const peers = overlaps.filter((each) => doSameJob(each.context, context) || takesOver(each, context));
  const [latest] = peers;
  if (!latest) return undefined;
  const closest = closestOf(peers, context, history);
  // To an agent that has no instructions, the call that wrote its summary looks like a peer.
  const compacted = peers.find((each) => hasInstructions(each.context) === hasInstructions(context)) ?? latest;
  if (isCompactionOf(compacted, closest, context, clues)) return relate(compacted, context, replies);

  const parent = closest.shared > 0 ? relate(closest, context, replies) : relate(latest, context, replies, "sibling");
  // The conversation has gone on from that step already. Going on from it again, without its reply, is a fork.
  const isFork = extendsRequest(parent) && !closest.hasReply && !parent.compaction && history.isContinued(parent.index);
  if (isFork) parent.relation = "branch";
  if (isSameConversation(parent) || !forgets(latest, step, history)) return parent;
  return { ...relate(latest, context, [], "continuation"), isForgotten: true };
}

/** Whether a request with other instructions takes the conversation over from the step whose reply it holds. */
function isHandoffFrom(source: Overlap, { context, agent }: LaterStep, history: History): boolean {
  if (history.isContinued(source.index) || !endsInReplyOf(source, context)) return false;
  // A guard or a judge is shown the last exchange alone, and has no tools to go on with.
  const isLastExchange = source.hasEnd && source.lost > 0 && isAssistant(context.blocks.at(-1));
  if (isLastExchange && !hasTools(context)) return false;
  // A side call ends in a question of its own. An agent that is handed the work just goes on from where it stands.
  if (!isUserText(context.blocks.at(-1))) return true;
  // A chat whose instructions are written anew for each turn keeps all else.
  const { context: before, summary } = source;
  const isSameCaller =
    summary.agent === agent && before.model === context.model && toolSetOf(before) === toolSetOf(context);
  return isSameCaller && addsOneTurn(source, context) && !asksAboutChat(context);
}

/** For a step that does another job than any of `candidates`: the step whose reply it holds, if there is one. */
export function chooseSource(
  step: LaterStep,
  candidates: EarlierStep[],
  { history, replies }: Clues,
): Parent | undefined {
  const { context, agent } = step;
  const sources = candidates
    .map((each) => overlapOf(each, context))
    .filter(({ hasReply }) => hasReply)
    .sort((a, b) => b.index - a.index);
  const handedOver = sources.find((source) => isHandoffFrom(source, step, history));
  if (handedOver) return relate(handedOver, context, replies, "handoff");
  const quoted = sources.find(({ summary }) => summary.agent === agent);
  return quoted && relate(quoted, context, [], "branch");
}

// What became of a step's reply in the request that goes on from it.
import type { Context, ContextBlock } from "../context/context.ts";
import { assistantTurns, isAssistant, isCall, proseOf } from "../context/turns.ts";
import type { Alignment } from "../diff/align.ts";
import { quotes } from "../lineage/compaction.ts";
import { squash } from "../tools/result-match.ts";

/** A call of the reply, and the block that repeats it in the next request. */
export interface ReplayedCall {
  was: ContextBlock;
  /** Undefined if the request lacks it. */
  now: ContextBlock | undefined;
}

export interface ReplyAccount {
  /** The reply's blocks, as the model gave them. */
  given: ContextBlock[];
  /** The indexes of the assistant's turn that stands for it in the request. Empty if there is none. */
  turn: number[];
  calls: ReplayedCall[];
  /** A block of another role that holds the reply's text, as a transcript or a summary does. */
  quotedIn: ContextBlock | undefined;
}

/** The assistant's turn that stands for the reply: the one that holds it, or else the first that is new after the parent. */
function findTurn(given: ContextBlock[], blocks: ContextBlock[], { added, kept }: Alignment): number[] {
  const keys = new Set(given.filter((block) => block.kind !== "reasoning").map((block) => block.key));
  const isNew = new Set(added);
  const turns = assistantTurns(blocks);
  const holdsReply = (turn: number[]): boolean => turn.some((index) => keys.has(blocks[index]!.key));
  const newTurns = turns.map((turn) => turn.filter((index) => isNew.has(index))).filter((turn) => turn.length > 0);
  const lastKept = kept.at(-1)?.[1] ?? -1;
  const afterParent = newTurns.filter((turn) => turn.some((index) => index > lastKept));
  // A reply that equals an older one can have been lined up with that one, and then it does not count as new.
  return (
    afterParent.find(holdsReply) ?? newTurns.findLast(holdsReply) ?? afterParent[0] ?? turns.findLast(holdsReply) ?? []
  );
}

/** Pairs the reply's calls with those of the turn: by content, then by id, then by name. Programs rename ids freely. */
function matchCalls(given: ContextBlock[], replayed: ContextBlock[]): ReplayedCall[] {
  const calls = given.map((was): ReplayedCall => ({ was, now: undefined }));
  const free = new Set(replayed);
  const tests: ((was: ContextBlock, now: ContextBlock) => boolean)[] = [
    (was, now) => was.key === now.key,
    (was, now) => Boolean(was.callId) && was.callId === now.callId,
    (was, now) => was.name === now.name,
  ];
  for (const isSame of tests) {
    for (const call of calls.filter(({ now }) => !now)) {
      call.now = free.values().find((now) => isSame(call.was, now));
      if (call.now) free.delete(call.now);
    }
  }
  return calls;
}

/** No model makes more calls in one reply, and matching them takes time by the square. */
const MAX_CALLS = 128;

export function accountForReply(given: ContextBlock[], { blocks }: Context, alignment: Alignment): ReplyAccount {
  const turn = findTurn(given, blocks, alignment);
  const fresh = [...alignment.added, ...alignment.changed.map(([, now]) => now)].map((index) => blocks[index]!);
  // Some programs give each call a message of its own, with its result after it.
  const replayed = new Set([...turn.map((index) => blocks[index]!), ...fresh].filter(isCall).slice(0, 2 * MAX_CALLS));
  const calls = matchCalls(given.filter(isCall).slice(0, MAX_CALLS), [...replayed]);

  const text = squash(proseOf(given));
  const holdsText = (block: ContextBlock): boolean =>
    block.kind === "text" && !isAssistant(block) && quotes(squash(block.text), text);
  return { given, turn, calls, quotedIn: turn.length === 0 && text !== "" ? fresh.find(holdsText) : undefined };
}

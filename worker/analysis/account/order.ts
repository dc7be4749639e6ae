// Whether the turns that two requests share still stand in the order in which they were said.
import type { ContextBlock } from "../context/context.ts";
import { assistantTurns, isAssistant, isTelling } from "../context/turns.ts";
import { endsInNote } from "../diff/align.ts";
import type { History } from "../lineage/history.ts";
import type { Parent } from "../lineage/parent.ts";
import type { ReplyAccount } from "./reply.ts";

/** Two blocks of the later request. `early` was said after `late`, and stands before it. */
export interface Inversion {
  early: ContextBlock;
  late: ContextBlock;
}

/**
 * The first turn that stands before its question, or before an earlier answer. Notes, retrieved context and the results
 * of parallel calls may move freely, so only the assistant's turns and what each of them answered are looked at.
 */
export function findInversion(
  parent: Parent,
  blocks: ContextBlock[],
  reply: ReplyAccount | undefined,
  history: History,
): Inversion | undefined {
  const { kept, moved } = parent.alignment;
  const replyAt = reply?.turn.find((index) => reply.given.some(({ key }) => key === blocks[index]!.key));
  if (moved.length === 0 && (replyAt ?? Infinity) > (kept.at(-1)?.[1] ?? -1)) return undefined;

  const before = parent.context.blocks;
  const placeNow = new Map([...kept, ...moved]);
  const answers = assistantTurns(before).map(([first = 0]) => ({ question: first - 1, now: placeNow.get(first) }));
  // A note that ends the parent's request is not what its reply answers.
  answers.push({ question: before.length - (endsInNote(before) ? 2 : 1), now: replyAt });

  let previousAnswer = -1;
  for (const { question, now } of answers) {
    // Programs write turns of their own, such as "I will use these files", and move them as they please.
    if (now === undefined || !isTelling(blocks[now]!) || !history.wasReply(blocks[now]!)) continue;
    const asked = before[question];
    // A stock correction goes with the attempt that it corrects, and comes again after the next one.
    const isCorrection = isAssistant(before[question - 1]) && !placeNow.has(question - 1);
    const questionNow =
      asked?.role === "user" && isTelling(asked) && !isCorrection ? placeNow.get(question) : undefined;
    const mustFollow = Math.max(questionNow ?? -1, previousAnswer);
    if (now < mustFollow) return { early: blocks[now]!, late: blocks[mustFollow]! };
    if (questionNow !== undefined && questionNow < previousAnswer)
      return { early: blocks[questionNow]!, late: blocks[previousAnswer]! };
    previousAnswer = now;
  }
  return undefined;
}

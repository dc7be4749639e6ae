// Recognises a summary that has taken the place of history.
import type { ContextBlock } from "../context/context.ts";
import { isProgramAnswer } from "../context/program-text.ts";
import { isAssistant, proseOf } from "../context/turns.ts";
import type { Compaction, EarlierStep } from "./parent.ts";

/** The text that a recent call of the trace answered with, whichever agent made it. */
export interface RecentReply {
  step: number;
  text: string;
  /** The key of the last block of its request. */
  answeredKey: string | undefined;
}

/** A shorter reply is no summary. */
export const SHORTEST_SUMMARY = 60;
const PROBE_LENGTH = 48;
/** Where in a reply it is sampled. Programs strip tags from a summary's ends, and some drop an analysis before it. */
const PROBE_PLACES = [0.1, 0.5, 0.8];

/** For a summary whose call was not captured, only its words can tell. */
const SUMMARY_CUE =
  /<summary>|\bsummary of (the |our |this )?(\w+ )?(conversation|chat|session|history|messages|work|progress)|\b(conversation|chat|session|history|context) (summary|so far|was (summari[sz]ed|compacted))|\b(previous|earlier|prior) (conversation|context|messages) (summary|(was|were) summari[sz]ed)|continued from a previous conversation|^\W*summary( so far)?\W*:/i;
const CUE_LENGTH = 400;

/** Whether `text` holds a stretch of `original`, word for word. */
export function quotes(text: string, original: string): boolean {
  const lastStart = Math.max(0, original.length - PROBE_LENGTH);
  return PROBE_PLACES.some((place) => {
    const start = Math.floor(place * lastStart);
    return text.includes(original.slice(start, start + PROBE_LENGTH));
  });
}

/** A reply to a tool's output is the result of the work. The next task may well quote it, and it summarises nothing. */
function endsInOutput({ context: { blocks } }: EarlierStep): boolean {
  const last = blocks.at(-1);
  return last?.role === "tool" || isAssistant(last) || isProgramAnswer(blocks, blocks.length - 1);
}

/**
 * The summary among `fresh`, which are blocks that the conversation did not have. `earlier` is what it had before, so that
 * a reply which was in it all along is not taken for a summary of it.
 */
export function findCompaction(
  fresh: ContextBlock[],
  earlier: EarlierStep,
  replies: RecentReply[],
): Compaction | undefined {
  const ofProvider = fresh.find((block) => block.isCompaction);
  if (ofProvider) return { summary: ofProvider };
  const texts = fresh.filter((block) => block.kind === "text");
  for (const { step, text, answeredKey } of replies) {
    if (step === earlier.index && endsInOutput(earlier)) continue;
    // A reply that is the assistant's turn, after its own step or its own question, is the conversation going on.
    const isOwnTurn = (block: ContextBlock): boolean =>
      isAssistant(block) && (step === earlier.index || (block === texts.at(-1) && texts.at(-2)?.key === answeredKey));
    const summary = texts.find((block) => !isOwnTurn(block) && quotes(block.text, text));
    if (summary && !quotes(proseOf(earlier.context.blocks.filter((block) => block.role !== "user")), text))
      return { summary, writtenAt: step };
  }
  const announced = texts.find((block) => SUMMARY_CUE.test(block.text.slice(0, CUE_LENGTH)));
  return announced && { summary: announced };
}

// A reply that comes back in the history as something that the model did not write.
import { byteLength } from "../../../text.ts";
import { alteredArgumentOf, type TextChange, textChangeOf } from "../../account/replay.ts";
import type { ReplayedCall } from "../../account/reply.ts";
import { type ContextBlock, isInstruction } from "../../context/context.ts";
import { isAssistant, isTelling, proseOf } from "../../context/turns.ts";
import { shortName } from "../../text/short-name.ts";
import { contrast } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import { type Detector, type Replay, replayOf } from "../step-facts.ts";
import { snippetOf } from "./describe-loss.ts";

function alteredRole({ parent, replayed, context, summary }: Replay): Observation[] {
  const { quotedIn, given } = replayed;
  if (quotedIn?.text.trim() !== proseOf(given).trim() || !isTelling(quotedIn)) return [];
  // In a group chat, each agent is given the last speaker's words as its input.
  if (quotedIn === context.blocks.at(-1) && summary.setupKey !== parent.summary.setupKey) return [];
  return [
    {
      cause: "altered_reply",
      subject: "role",
      severity: "medium",
      detail: `The reply of step ${parent.index} is sent back as the ${quotedIn.role}'s words, and not as the model's own.`,
      byteDelta: 0,
      evidence: { path: quotedIn.path, compared_with_step: parent.index, after: snippetOf(quotedIn) },
    },
  ];
}

type Verdict = Pick<Observation, "severity" | "harmlessBecause"> & { isCopied?: boolean };

function judgeAddition(given: string, now: string, { replyBlocks }: Replay): Verdict {
  const [prefix = "", suffix = ""] = now.split(given).map((part) => part.trim());
  const newReply = proseOf(replyBlocks).trim();
  const isCopied = (prefix !== "" && newReply.startsWith(prefix)) || (suffix !== "" && newReply.endsWith(suffix));
  if (isCopied) return { severity: "medium", isCopied };
  // Healthy programs close a reply with their own notes, such as a stop sequence or the call that they made of it.
  const isOnlyClosed = suffix !== "" && now.startsWith(given);
  if (!isOnlyClosed) return { severity: "low" };
  return { severity: "info", harmlessBecause: "It only follows the reply, and the model has not copied it." };
}

const SPEAKS = /\b(voice|spoken|speech|aloud|phone|caller|TTS)\b/i;

/** A voice agent rightly keeps only what its listener heard. */
function judgeCutAtWord(now: string, { context, parent }: Replay): Verdict {
  if (/interrupt/i.test(now) || SPEAKS.test(proseOf(context.blocks.filter(isInstruction)))) {
    return { severity: "info", harmlessBecause: "It looks like speech that the user interrupted." };
  }
  const isHabit = parent.summary.observations?.some(({ cause }) => cause === "altered_reply");
  return { severity: isHabit ? "medium" : "low" };
}

function judgeChange(change: TextChange, given: string, now: string, replay: Replay): Verdict {
  if (change === "added_to") return judgeAddition(given, now, replay);
  return change === "cut_at_word" ? judgeCutAtWord(now, replay) : { severity: "medium" };
}

const HOW_CHANGED: Record<TextChange, string> = {
  added_to: "with text that the model did not write",
  cut: "cut short",
  cut_at_word: "cut short",
  rewritten: "in other words than the model's",
};

function alteredText(replay: Replay): Observation[] {
  const { parent, replayed, context, history } = replay;
  const blocks = replayed.turn.flatMap((index) => context.blocks[index] ?? []);
  // A text that is there twice is another finding.
  const texts = [...new Map(blocks.filter(({ kind }) => kind === "text").map((block) => [block.key, block])).values()];
  const [first] = texts;
  // The turn may be one of several choices, or the reply of a later call that answered in this one's place.
  // An older reply that the request still has in its own place is neither.
  const isOlderReply = ({ key }: ContextBlock): boolean => parent.context.blocks.some((was) => was.key === key);
  const isModelsOwn = texts.every(
    (block) => history.wasReply(block) && !(isOlderReply(block) && history.timesSaid(block) === 1),
  );
  const wasPrefilled = isAssistant(parent.context.blocks.at(-1));
  const given = proseOf(replayed.given);
  const now = proseOf(texts);
  if (!first || isModelsOwn || wasPrefilled || now.trim() === "") return [];

  const change = textChangeOf(given, now);
  // The words that come with a call are an aside, which many programs drop or write anew.
  if (!change || (change === "rewritten" && replayed.calls.length > 0)) return [];
  const { isCopied, ...verdict } = judgeChange(change, given, now, replay);
  return [
    {
      cause: "altered_reply",
      ...verdict,
      detail: `The reply of step ${parent.index} is sent back ${HOW_CHANGED[change]}.${isCopied ? " The model has begun to copy that text." : ""}`,
      byteDelta: byteLength(now) - byteLength(given),
      evidence: { path: first.path, compared_with_step: parent.index, ...contrast(given, now) },
    },
  ];
}

const FEWEST_PIECES = 4;

/** A streamed reply of which each piece was stored as a message. A chat app that sends several splits at sentences. */
function splitText({ parent, replayed, context }: Replay): Observation[] {
  const texts = replayed.turn.flatMap((index) => context.blocks[index] ?? []).filter(({ kind }) => kind === "text");
  const given = proseOf(replayed.given);
  const pieces = texts.filter(({ text }) => given.includes(text) && !given.includes(`${text}\n`));
  const broken = pieces.filter(({ text }) => /[\p{L}\p{N}] ?$/u.test(text));
  if (new Set(broken.map(({ message }) => message)).size < FEWEST_PIECES) return [];
  return [
    {
      cause: "altered_reply",
      subject: "pieces",
      severity: "medium",
      detail: `The reply of step ${parent.index} is sent back in ${texts.length} pieces, as messages that break off in mid-sentence.`,
      byteDelta: 0,
      evidence: { path: texts[0]?.path, compared_with_step: parent.index, ...contrast(given, proseOf(texts)) },
    },
  ];
}

function alteredCalls({ parent, replayed, context }: Replay): Observation[] {
  const text = proseOf(replayed.turn.flatMap((index) => context.blocks[index] ?? []));
  const addedText = text === proseOf(replayed.given) ? "" : text;
  const offers = (tool: string | undefined): boolean =>
    context.blocks.some(({ kind, name }) => kind === "tool_schema" && name === tool);
  // To repair a name that the model got wrong is healthy. To break a right one is not.
  const alteredName = ({ was, now }: ReplayedCall): { was: string; now: string } | undefined =>
    was.name && now?.name && offers(was.name) && !offers(now.name) ? { was: was.name, now: now.name } : undefined;

  return replayed.calls.flatMap((call): Observation[] => {
    const name = alteredName(call);
    const altered = name ?? alteredArgumentOf(call, addedText);
    if (!altered || !call.now) return [];
    const { before, after } = contrast(altered.was, altered.now);
    return [
      {
        cause: "altered_arguments",
        severity: "medium",
        detail: `A call that step ${parent.index} made is sent back with another ${name ? "name" : "value"} than the model gave it.`,
        byteDelta: call.now.bytes - call.was.bytes,
        evidence: {
          path: call.now.path,
          compared_with_step: parent.index,
          tool: shortName(call.was.name),
          before,
          after,
        },
      },
    ];
  });
}

export const alteredReply: Detector = (facts) => {
  const replay = replayOf(facts);
  if (!replay || replay.parent.compaction) return [];
  // A redaction hook can treat a reply and its copy in a request differently.
  if (replay.summary.redacted ?? replay.parent.summary.redacted) return [];
  return [...alteredRole(replay), ...alteredText(replay), ...splitText(replay), ...alteredCalls(replay)];
};

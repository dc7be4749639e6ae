// What the next request lacks of the parent's reply: its text, its reasoning, or its calls.
import { isObject, parseJson } from "../../../formats/json.ts";
import { byteLength, clip } from "../../../text.ts";
import { usesArguments } from "../../account/replay.ts";
import { type ContextBlock, sumBytes, sumTokens } from "../../context/context.ts";
import { isAssistant, isBlankText, isUserText, newestInput, proseOf, TELLING_BYTES } from "../../context/turns.ts";
import { isHandoff } from "../../lineage/relation.ts";
import { shortName } from "../../text/short-name.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import { type Detector, type Replay, replayOf } from "../step-facts.ts";
import { snippetOf } from "./describe-loss.ts";

function unsavedText({ parent, replayed, context, account, history }: Replay): Observation[] {
  const text = proseOf(replayed.given).trim();
  const isBlank = replayed.turn.every((index) => isBlankText(context.blocks[index]));
  // A reply that went on from a prefilled start is stored joined to that start.
  const isJoined = (block: ContextBlock): boolean => isAssistant(block) && block.text.includes(text);
  const isMissing = isBlank && !replayed.quotedIn && replayed.calls.length === 0 && !context.blocks.some(isJoined);
  // A request with no new question asks the same again in other words, and rightly leaves the old answer out.
  // A question that the program answers itself is an example.
  const isAskedOn = context.blocks.some(
    (block, index) =>
      account.origins[index] === "new" && isUserText(block) && account.origins[index + 1] !== "unproduced",
  );
  if (!isMissing || !isAskedOn || byteLength(text) < TELLING_BYTES || parent.compaction) return [];
  // A supervisor's choice of the next agent is for the program, which brings back that agent's answer in its place.
  const isRouting = isObject(parseJson(text)) && history.wasReplyInOtherRole(context.blocks.at(-1)!);
  if (isRouting) return [];
  const isHabit = parent.summary.observations?.some(({ cause }) => cause === "reply_not_saved");
  return [
    {
      cause: "reply_not_saved",
      severity: isHabit ? "high" : "medium",
      detail: `The reply of step ${parent.index} is not in the request, so the model does not know what it answered.`,
      byteDelta: -byteLength(text),
      evidence: {
        compared_with_step: parent.index,
        tokens: sumTokens(replayed.given),
        before: clip(text, SNIPPET_LENGTH),
      },
    },
  ];
}

/** Longer words beside a call are a plan or part of the answer, and not "Let me check". */
const LONGEST_ASIDE = 200;

/** Many programs keep a call without its words. That matters if they were many, or if the model now says them again. */
function unsavedWordsOfCall({ parent, replayed, context, replyBlocks }: Replay): Observation[] {
  const text = proseOf(replayed.given).trim();
  const call = replayed.calls.find(({ now }) => now)?.now;
  const kept = proseOf(replayed.turn.flatMap((index) => context.blocks[index] ?? []));
  if (!call || kept.trim() !== "" || byteLength(text) < TELLING_BYTES) return [];
  if (parent.compaction || isHandoff(parent) || text.includes("</think")) return [];
  const isSaidAgain = proseOf(replyBlocks).includes(text);
  if (!isSaidAgain && text.length <= LONGEST_ASIDE) return [];
  return [
    {
      cause: "reply_not_saved",
      subject: "words_of_call",
      severity: isSaidAgain ? "medium" : "low",
      detail: `The call of step ${parent.index} is sent back without the text that came with it.${isSaidAgain ? " The model writes that text again." : ""}`,
      byteDelta: -byteLength(text),
      evidence: { path: call.path, compared_with_step: parent.index, before: clip(text, SNIPPET_LENGTH) },
    },
  ];
}

const ABOUT_REASONING = /reasoning|thinking|thought|signature/i;

/** Providers want reasoning back while the calls that it led to are being answered. After that it may go. */
function lostReasoning({ parent, replayed, context, summary, reply }: Replay): Observation[] {
  const call = replayed.calls.find(({ now }) => now)?.now;
  const input = newestInput(context.blocks);
  // A reminder in tags, which a program adds after a result, is not the user starting a new turn.
  const isFromUser = (block: ContextBlock): boolean => isUserText(block) && !block.text.trimStart().startsWith("<");
  const isInLoop = call !== undefined && input.some(({ role }) => role === "tool") && !input.some(isFromUser);
  // One model cannot read another's reasoning.
  if (!isInLoop || context.model !== parent.context.model || isHandoff(parent)) return [];
  // Plain reasoning text is optional, except to a provider that refuses the request without it.
  const isRefused = summary.status === 400 && ABOUT_REASONING.test(reply?.error?.message ?? "");
  const isWanted = (block: ContextBlock): boolean =>
    block.isSigned === true || (block.kind === "reasoning" && isRefused);
  const given = replayed.given.filter(isWanted);
  const turn = [...replayed.turn.map((index) => context.blocks[index]!), call];
  const [first] = given;
  if (!first || turn.some((block) => isWanted(block) || block.refersTo !== undefined)) return [];
  const isSignature = first.kind !== "reasoning" || turn.some((block) => block.kind === "reasoning");
  return [
    {
      cause: "lost_reasoning",
      severity: isRefused ? "high" : "medium",
      detail: `The ${isSignature ? "signature" : "reasoning"} that step ${parent.index} returned with its call is not sent back, though the tool loop goes on.`,
      byteDelta: isSignature ? 0 : -sumBytes(given),
      evidence: { path: call.path, compared_with_step: parent.index, tool: shortName(call.name) },
    },
  ];
}

/** Calls of which the request shows nothing. One that was run, or whose result is there, is another finding. */
function droppedCalls({ parent, replayed, context, account, records, joins }: Replay): Observation[] {
  const offersTools = context.blocks.some((block) => block.kind === "tool_schema");
  if (!offersTools || parent.compaction || isHandoff(parent)) return [];
  const entering = account.entering.map((index) => context.blocks[index]!);
  const newText = proseOf(entering);
  // A record whose result is in the request belongs to another call of the same tool.
  const unjoined = records.filter((record) => !joins.some((join) => join.record === record));
  const leavesTrace = (call: ContextBlock): boolean =>
    unjoined.some(({ name, timing }) => name === call.name && timing === "due") ||
    entering.some(({ callId }) => Boolean(callId) && callId === call.callId) ||
    newText.includes(call.name ?? "") ||
    usesArguments(call, newText);
  // An answer that was given as a call's arguments is kept as text.
  const isKeptAsText =
    proseOf(replayed.given) === "" && replayed.turn.some((index) => context.blocks[index]!.kind === "text");
  const dropped = isKeptAsText ? [] : replayed.calls.filter(({ was, now }) => !now && !leavesTrace(was));
  return dropped.map(({ was }) => ({
    cause: "call_dropped",
    severity: "medium",
    detail: `Step ${parent.index} called a tool, and the run goes on with neither that call nor a result.`,
    byteDelta: -was.bytes,
    evidence: { compared_with_step: parent.index, tool: shortName(was.name), before: snippetOf(was) },
  }));
}

export const replayedReply: Detector = (facts) => {
  const replay = replayOf(facts);
  return replay
    ? [...unsavedText(replay), ...unsavedWordsOfCall(replay), ...lostReasoning(replay), ...droppedCalls(replay)]
    : [];
};

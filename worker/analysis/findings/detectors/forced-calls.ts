// A setting that forces a tool call, and is still there once the tool has answered, so that the model can never finish.
import { clip } from "../../../text.ts";
import { isCall, isUserText } from "../../context/turns.ts";
import { advancesConversation } from "../../lineage/relation.ts";
import { mentionsFailure } from "../../text/failure.ts";
import { namesAnswer } from "../../text/tool-names.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Detector } from "../step-facts.ts";

export const stillForced: Detector = ({ context, parent, arrivals, replyBlocks }) => {
  const forced = context?.forcedCall;
  const earlier = parent?.context.forcedCall;
  if (!forced || !earlier || !advancesConversation(parent) || forced.tool !== earlier.tool) return [];
  const input = arrivals.filter(({ isNewest }) => isNewest).map(({ block }) => block);
  const results = input.filter((block) => block.kind === "tool_result");
  // A new question may force the tool again, and so may a result that asks the model to correct its call.
  const isAskedAgain = input.some(isUserText) || results.some(({ isError, text }) => isError || mentionsFailure(text));
  if (results.length === 0 || isAskedAgain) return [];

  const offered = context.blocks.filter((block) => block.kind === "tool_schema").map(({ name }) => name);
  const allowed = forced.tool === undefined ? offered : [forced.tool];
  // Many agents force a call at every step on purpose, and have a tool that gives the answer.
  if (allowed.some(namesAnswer)) return [];
  // That tool can have any name. So where the model has a choice, only a repeat shows that it has no way out.
  const repeat = replyBlocks.find((block) => isCall(block) && parent.summary.replyKeys?.includes(block.key));
  if (forced.tool === undefined && !repeat) return [];
  const tool = forced.tool ?? repeat?.name;
  return [
    {
      cause: "still_forced",
      severity: "medium",
      detail: `The request still forces ${forced.tool === undefined ? "a tool call" : "a call to one tool"} after the result has come, so the model cannot give its answer.`,
      byteDelta: 0,
      evidence: { path: forced.path, tool: tool && clip(tool, SNIPPET_LENGTH) },
    },
  ];
};

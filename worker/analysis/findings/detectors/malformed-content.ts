// Text that no author meant to send. analysis/debris recognises each kind.
import { clip } from "../../../text.ts";
import { type Arrival, toolOf } from "../../account/arrivals.ts";
import { isAssistant, isUserText } from "../../context/turns.ts";
import type { Debris } from "../../debris/debris.ts";
import { emptyContext } from "../../debris/empty-context.ts";
import { escapedText, fileAsText, garbledText, htmlEscapedText, terminalCodes } from "../../debris/encodings.ts";
import { lostPicture } from "../../debris/lost-picture.ts";
import { maskedError } from "../../debris/masked-error.ts";
import { placeholderResult } from "../../debris/placeholder-result.ts";
import { savedError } from "../../debris/saved-error.ts";
import { stringifiedValue } from "../../debris/stringified.ts";
import { unrenderedVariable } from "../../debris/templates.ts";
import { namesRetrieval } from "../../text/tool-names.ts";
import { quoteAt, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

const NAME_OF_ROLE = {
  system: "The system prompt",
  user: "A user message",
  assistant: "An earlier reply",
  tool: "A tool result",
  other: "A message",
};

function toObservation(arrival: Arrival, { cause, severity, predicate, at, tokens }: Debris): Observation {
  const { block, join } = arrival;
  const tool = toolOf(arrival);
  return {
    cause,
    subject: block.role,
    severity,
    detail: `${NAME_OF_ROLE[block.role]} ${predicate}.`,
    byteDelta: 0,
    evidence: {
      path: block.path,
      tool: tool && clip(tool, SNIPPET_LENGTH),
      tool_call: join?.record.result && join.record.id,
      tokens,
      ...quoteAt(block.text, at),
    },
  };
}

export const malformedContent: Detector = ({ arrivals, history, records }) => {
  const bringsMedia = arrivals.some(({ block }) => block.kind === "media");
  const finders = [
    stringifiedValue,
    unrenderedVariable,
    fileAsText,
    escapedText,
    htmlEscapedText,
    garbledText,
    terminalCodes,
    maskedError,
    savedError,
  ];
  // A recorded search tells more: it found nothing, or what it found is reported as not sent.
  if (!records.some(({ name }) => namesRetrieval(name))) finders.push(emptyContext);
  // After a call that the user interrupted with a new message, a stand-in is right.
  if (!arrivals.some(({ block, isNewest }) => isNewest && isUserText(block))) finders.push(placeholderResult);
  if (!bringsMedia) finders.push(lostPicture);
  return arrivals.flatMap((arrival) => {
    const { block } = arrival;
    if (block.kind !== "text" && block.kind !== "tool_result") return [];
    // What a model wrote itself is no fault of the program's.
    if (isAssistant(block) && history.wasReply(block)) return [];
    return finders.flatMap((find) => find(arrival) ?? []).map((debris) => toObservation(arrival, debris));
  });
};

// A tool's output that says or shows that it was cut, where no record of the tool shows what it was before.
import { clip } from "../../../text.ts";
import { argumentsOf, type Arrival, isOutput, isRelayed, toolOf } from "../../account/arrivals.ts";
import { isUserText } from "../../context/turns.ts";
import { findAnnouncedCut, isUnclosedJson } from "../../text/announced-cut.ts";
import { quoteAt, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

const RANGE_ARGUMENT = /offset|limit|range|line|^(start|end|from|page|cursor|head|tail|count|max|top)/i;
/** A program cuts only long text. In a user's shorter message, a marker is something that they wrote. */
const SHORTEST_CUT_MESSAGE = 2000;

function announcedCut(arrival: Arrival): Observation[] {
  const { block, join, isNewest } = arrival;
  // With a record, comparing the two tells whether the marker is the tool's own or was added on the way.
  if (!isNewest || join?.record.result) return [];
  const mayBeTyped = !isOutput(arrival);
  if (mayBeTyped && !(isUserText(block) && block.text.length >= SHORTEST_CUT_MESSAGE)) return [];
  const askedForRange = Object.entries(argumentsOf(arrival)).some(
    ([name, value]) => Boolean(value) && RANGE_ARGUMENT.test(name),
  );
  const spot = findAnnouncedCut(block.text, { askedForRange, mayBeTyped });
  // A command such as `head`, or a read of some lines, rightly gives a part of a JSON file.
  const breaksOff = !mayBeTyped && !isRelayed(arrival) && isUnclosedJson(block.text);
  if (!spot && !breaksOff) return [];
  const sign = spot ? "says that it was cut" : "is JSON that breaks off before its end";
  const tool = toolOf(arrival);
  return [
    {
      cause: "announced_cut",
      severity: "low",
      detail: `${block.kind === "tool_result" ? "A tool result" : "A message"} ${sign}. There is no record of the whole to compare it with.`,
      byteDelta: 0,
      evidence: {
        path: block.path,
        tool: tool && clip(tool, SNIPPET_LENGTH),
        bytes_after: block.bytes,
        ...quoteAt(block.text, spot?.at ?? block.text.length - 1),
      },
    },
  ];
}

export const announcedCuts: Detector = ({ arrivals }) => arrivals.flatMap(announcedCut);

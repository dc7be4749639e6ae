// Parts of an MCP result that the tool's record has and the request lacks. Its text is compared in tool-results.ts.
import { featuresOf } from "../../../../sdk/src/core/lens/features.ts";
import { asText } from "../../../formats/json.ts";
import { plural } from "../../../numbers.ts";
import { clip } from "../../../text.ts";
import { Comparable, leavesOf, squash } from "../../tools/result-match.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

const MAX_VALUES = 64;
const PROBE_LENGTH = 60;
/** Text that says the same in other words still leaves out some ids and flags. */
const LOST_SHARE = 2 / 3;
const FEWEST_LOST_VALUES = 3;

/** Whether most of the values in a result's structured content are nowhere in the text that was sent. */
function lacksValues(structured: Comparable, shown: Comparable): boolean {
  const values = leavesOf(structured.value)
    .filter((leaf) => leaf && leaf !== true)
    .slice(0, MAX_VALUES);
  const text = shown.squashed.toLowerCase();
  const lost = values.filter((value) => !text.includes(squash(asText(value)).slice(0, PROBE_LENGTH).toLowerCase()));
  return lost.length >= (shown.saysNothing ? 1 : FEWEST_LOST_VALUES) && lost.length >= LOST_SHARE * values.length;
}

/** A text part is often a caption or a copy of the structured content. One with this many words of its own is neither. */
const FEWEST_LOST_TERMS = 8;

/** Whether only the structured content was sent, and the text beside it says much that this does not. */
function lacksText(result: Comparable, shown: Comparable): boolean {
  const { terms } = featuresOf(result.text);
  const lost = terms.difference(featuresOf(shown.text).terms).size;
  return lost >= FEWEST_LOST_TERMS && lost >= LOST_SHARE * terms.size;
}

export const lostParts: Detector = ({ arrivals, summary }) => {
  // A format whose results hold only text has its pictures sent in a message after them.
  const bringsMedia = arrivals.some(({ block }) => block.kind === "media");
  return arrivals.flatMap(({ block, join }): Observation[] => {
    const result = join?.record.result;
    if (!join || !result || join.swapped || join.record.delivered || join.record.redacted || summary.redacted)
      return [];
    const lost = (severity: Observation["severity"], what: string, before?: string): Observation[] => [
      {
        cause: "part_not_sent",
        severity,
        detail: `A tool returned ${what} that the request lacks.`,
        byteDelta: 0,
        evidence: {
          path: block.path,
          tool: join.record.name,
          tool_call: join.record.id,
          before: before && clip(before, SNIPPET_LENGTH),
          after: clip(block.text, SNIPPET_LENGTH),
        },
      },
    ];

    const unsent = result.attachments.filter(
      ({ isLink, start }) => (isLink || !bringsMedia) && !block.text.includes(start),
    );
    const files = unsent.filter(({ isLink }) => !isLink);
    if (files.length > 0) return lost("high", `${plural(files.length, "part")} with a picture, audio or a file`);
    if (unsent.length > 0) return lost("medium", `${plural(unsent.length, "link")} to a resource`, unsent[0]?.start);
    // A result that was cut or replaced has been reported as that.
    if (!result.structured || join.verdict?.kind === "cut" || join.verdict?.kind === "different") return [];
    const shown = new Comparable(block.text);
    if (lacksText(result, shown)) return lost("medium", "text beside its structured content", result.text);
    if (!lacksValues(result.structured, shown)) return [];
    const isMostOfIt = result.structured.squashed.length > 2 * shown.squashed.length;
    return lost(isMostOfIt ? "high" : "medium", "structured content", result.structured.text);
  });
};

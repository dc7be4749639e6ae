// A note that stands where a picture was, as adapters leave when they pass on only text.
import { type Arrival, isOutput, isRelayed } from "../account/arrivals.ts";
import { isInCode, isQuoted, spotsOf } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

const NOTE =
  /[[<(](?:(?:unsupported|omitted|non-text|binary|attached)[\w :-]{0,30})?(?:image|img|picture|photo|screenshot)(?![a-z])[^[\]<>()\n]{0,80}[\]>)](?![(:[])/gi;
const SAYS_GONE =
  /omit|remov|strip|unsupported|not (supported|shown|included|available|displayed)|placeholder|non-text/i;
/** Only a kind, a number or a MIME type. A note with a description or an address gives the model something. */
const SAYS_NOTHING =
  /^[[<](image|picture|photo|screenshot)([ _](content|data|url|attachment|attached))?[ :#]*(\d+|image\/\w+(, [\w .]+)?)?[\]>]$/i;
/** In a longer text a bare note is likelier to come from a page or a document that was made text on purpose. */
const LONGEST_WITH_BARE_NOTE = 400;

/** For a request that brings no new picture. Old pictures are taken out on purpose, so only the newest input counts. */
export function lostPicture(arrival: Arrival): Debris | undefined {
  const { block, isNewest } = arrival;
  const { text } = block;
  const isShort = text.length <= LONGEST_WITH_BARE_NOTE;
  if (!isNewest || (!isShort && isRelayed(arrival))) return undefined;
  const spot = spotsOf(text, NOTE).find((each) => {
    // An adapter puts its note before or after the user's words. One in their midst was pasted with them.
    const isAtEdge = text.slice(0, each.at).trim() === "" || text.slice(each.at + each.found.length).trim() === "";
    const isNote = SAYS_GONE.test(each.found) || (isShort && SAYS_NOTHING.test(each.found));
    const isMention = !isOutput(arrival) && (!isAtEdge || isQuoted(each));
    return isNote && !isMention && !isInCode(each);
  });
  if (!spot) return undefined;
  return {
    cause: "lost_picture",
    severity: "medium",
    predicate: "has a placeholder for a picture, and no picture came with it",
    at: spot.at,
  };
}

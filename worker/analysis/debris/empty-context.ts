// A prompt whose place for retrieved text has nothing in it.
import { type Arrival, isOutput } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import { isFenced, spotsOf } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

const EMPTY_FORMS = [
  // Tags with only line breaks between them. A prompt that speaks of its tags writes them in one line.
  /^<(context|documents|sources|retrieved_\w{1,20})>[ \t]*\n\s{0,8}<\/\1>/,
  // Two rules with nothing between them.
  /^context\b[^\n]{0,40}\n-{5,40}\n\s{0,8}-{5,40}$/,
  // A label that the question follows at once.
  /^(?:context|documents|sources):\s{1,8}(?:question|query): ?\S/,
];
const EMPTY_PLACE = new RegExp(EMPTY_FORMS.map(({ source }) => source).join("|"), "gim");

export function emptyContext(arrival: Arrival): Debris | undefined {
  if (isOutput(arrival) || isAssistant(arrival.block)) return undefined;
  const spot = spotsOf(arrival.block.text, EMPTY_PLACE).find((each) => !isFenced(each));
  if (!spot) return undefined;
  const predicate = "has a place for retrieved text, and nothing in it";
  return { cause: "empty_context", severity: "low", predicate, at: spot.at };
}

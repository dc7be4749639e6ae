// A summary can keep a task and none of its words. It then still says what the user wants, and what it says is not one of
// the user's other messages. A summary that lost the task tells only of the work, or of those other messages.
import { featuresOf } from "../../../sdk/src/core/lens/features.ts";
import type { Context, ContextBlock } from "../context/context.ts";
import { isUserText, proseOf } from "../context/turns.ts";
import type { Task } from "./task.ts";

/** The ways to say that somebody wants something. Asking about a thing, or for help with it, names only a topic. */
const WISH_CUES = [
  /\b(wants?|wanted|wish(es|ed)?|would like|hop(es|ing)|intends?|seek(s|ing)|request(s|ed)|(is|are|was|were) (looking|trying|planning|after))\b/,
  /\b(ask(s|ed|ing)|told|instructed) ((us|me|the \w+) )?(to|for(?! help)|that|why|how)\b/,
  /\b(user|customer|client|they|he|she) (needs?|needed|plans?)\b/,
  /\b(goal|task|objective|aim|request|intent)( is\b| was\b|\W{0,3}:)/,
  /\b(möchten?|wünscht|quieren?|desean?|souhaiten?t?|veut|vuole|deseja)\b|хочет|хотят|希望|想要/,
];
/** Captures what is wanted: the rest of the sentence. */
const WISH = new RegExp(`(?:${WISH_CUES.map(({ source }) => source).join("|")})\\s*(?<wanted>[^.!?。\\n<]*)`, "gi");

/** With fewer terms, as in "wants some help", it could be said of any task. */
const FEWEST_TERMS = 4;
/** With this share of its terms in the user's other messages, it restates those. */
const RESTATED_SHARE = 1 / 3;
const READ_LENGTH = 8000;

/** Whether `summary` states a wish that no message of `replaced` accounts for, unless it is the task. */
export function statesOtherWish(summary: ContextBlock, task: Task, replaced: Context): boolean {
  const others = replaced.blocks.filter((block) => isUserText(block) && block.key !== task.key);
  const known = featuresOf(proseOf(others)).terms;
  const wishes = summary.text.slice(0, READ_LENGTH).matchAll(WISH);
  return wishes.some(({ groups }) => {
    const { terms } = featuresOf(groups?.wanted ?? "");
    return terms.size >= FEWEST_TERMS && terms.intersection(known).size < RESTATED_SHARE * terms.size;
  });
}

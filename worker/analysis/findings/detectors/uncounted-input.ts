// A server that answered, and counted far fewer tokens than it was sent. Local servers keep what fits their window.
import { formatNumber } from "../../../numbers.ts";
import { type ContextBlock, sumTokens } from "../../context/context.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

/** No window is smaller. A lower count is a stand-in, or leaves out what the server had cached. */
const SMALLEST_WINDOW = 500;
/** Our estimate can be well off, so the count must be under this share of it. */
const COUNTED_SHARE = 0.6;
/** These refuse an input that is too long. A request that asks for it to be cut is judged in lost-history.ts. */
const REFUSING_PROVIDERS = /^(openai|azure|anthropic|google|vertex|aws|bedrock)/;
/** No tokenizer makes one token of two words, or of more than a few characters in a script without spaces. */
const SURE_TOKEN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}]{1,3}|[\p{L}\p{N}]{1,24}/gu;

/** Whether the blocks have more than `tokens` tokens by any tokenizer's count. */
function surelyExceed(blocks: ContextBlock[], tokens: number): boolean {
  const words = blocks.values().flatMap(({ text }) => text.matchAll(SURE_TOKEN));
  return words.drop(tokens).next().done === false;
}

/** Some servers count only what they had to process, which is what their cache of the last call lacked. */
function countsOnlyNew(counted: number, { context, parent, account }: StepFacts): boolean {
  if (!parent || !context) return false;
  const added = sumTokens(account.entering.flatMap((index) => context.blocks[index] ?? []));
  const isSameAsBefore = counted === parent.summary.usage.prompt;
  return !isSameAsBefore && added < sumTokens(context.blocks) * COUNTED_SHARE && counted <= 1.5 * added;
}

export const uncountedInput: Detector = (facts) => {
  const { summary, context, reply } = facts;
  const { prompt: counted, cacheRead, extra } = summary.usage;
  if (!context || summary.state !== "ok" || counted === null || counted < SMALLEST_WINDOW) return [];
  // The provider has said why its count is lower.
  if (reply?.cleared || extra?.length || (cacheRead ?? 0) > counted) return [];
  if (REFUSING_PROVIDERS.test(summary.provider ?? "") || context.mayTruncate) return [];
  // Servers write schemas in their own ways, and leave old reasoning out.
  const texts = context.blocks.filter(({ kind }) => kind === "text" || kind === "tool_result");
  const sent = sumTokens(texts);
  if (counted >= sent * COUNTED_SHARE || countsOnlyNew(counted, facts) || !surelyExceed(texts, counted)) return [];
  return [
    {
      cause: "cut_by_server",
      severity: "high",
      detail: `An estimated ${formatNumber(sent)} tokens of text were sent, and the server counted ${formatNumber(counted)}. It probably cut the input to fit its window.`,
      byteDelta: 0,
      evidence: { tokens: sent - counted },
    },
  ];
};

// The control tokens of a chat template in a reply's text. The server should have stopped at them, or parsed them.
import { proseOf } from "../../context/turns.ts";
import { isQuoted, spotsOf } from "../../text/mentions.ts";
import { quoteAt } from "../evidence.ts";
import type { Detector } from "../step-facts.ts";

/** How ChatML, Llama, Gemma, gpt-oss and DeepSeek start and end a turn. */
const CONTROL_TOKEN =
  /<\|(?:im_start|im_end|eot_id|start_header_id|endoftext|channel)\|>|<(?:start|end)_of_turn>|<｜end▁of▁sentence｜>/g;

export const leakedTokens: Detector = ({ context, replyBlocks, summary }) => {
  // A call that is written with such tokens is a finding of its own.
  if (!context || summary.doubtfulCall) return [];
  const text = proseOf(replyBlocks);
  const spot = spotsOf(text, CONTROL_TOKEN).find((each) => !isQuoted(each));
  if (!spot) return [];
  const isAskedAbout = context.blocks.some(
    (block) =>
      block.role !== "assistant" && (block.text.includes(spot.found) || /chat.?template|chatml/i.test(block.text)),
  );
  if (isAskedAbout) return [];
  return [
    {
      cause: "leaked_tokens",
      severity: "medium",
      detail: "The reply's text has a control token of the model's chat template.",
      byteDelta: 0,
      evidence: { path: "response", ...quoteAt(text, spot.at) },
    },
  ];
};

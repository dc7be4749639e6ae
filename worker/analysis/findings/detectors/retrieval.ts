// Text that the program fetched for a question, and that the model never got. No reply asks for such a call, so only its
// arguments say what it was for.
import { featuresOf } from "../../../../sdk/src/core/lens/features.ts";
import { asText } from "../../../formats/json.ts";
import { formatNumber } from "../../../numbers.ts";
import { byteLength, clip } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { isUserText } from "../../context/turns.ts";
import { isRetry } from "../../lineage/relation.ts";
import { estimateTokens } from "../../tokens/estimate.ts";
import { Comparable, decodeJsonText, leavesOf, squash } from "../../tools/result-match.ts";
import type { ToolRecord } from "../../tools/tool-join.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector } from "../step-facts.ts";

/** A shorter result is a verdict, an id or a receipt, which the program uses by itself. */
const SHORTEST_PASSAGE = 120;
const FEWEST_QUERY_TERMS = 2;
/** A program may pass on only the best few passages, so any one of these many pieces will do. */
const PIECES = 40;
const PIECE_LENGTH = 40;

function isAbout(record: ToolRecord, question: ContextBlock): boolean {
  const asked = featuresOf(question.text).terms;
  return leavesOf(decodeJsonText(record.args)).some((value) => {
    const query = featuresOf(asText(value)).terms;
    const shared = query.intersection(asked).size;
    return shared >= FEWEST_QUERY_TERMS && shared >= query.size / 2;
  });
}

/** The result's running text, as opposed to its ids, scores and vectors, and to the question that it echoes. */
function passagesOf(result: Comparable, question: ContextBlock): string[] {
  const isProse = (value: unknown): value is string =>
    typeof value === "string" && value.length >= PIECE_LENGTH && /\s/.test(value);
  return leavesOf(result.value)
    .filter(isProse)
    .filter((text) => !text.includes(question.text.trim()));
}

function holdsAny(request: string, passages: string[]): boolean {
  return passages.slice(0, PIECES).some((passage) => {
    const text = squash(passage);
    const stride = Math.max(PIECE_LENGTH, Math.ceil(text.length / PIECES));
    for (let start = 0; start === 0 || start + PIECE_LENGTH <= text.length; start += stride) {
      if (request.includes(text.slice(start, start + PIECE_LENGTH))) return true;
    }
    return false;
  });
}

export const unsentRetrieval: Detector = ({ context, parent, summary, records, joins, account, afterGap, history }) => {
  const question = account.entering.map((index) => context?.blocks[index]).findLast(isUserText);
  if (!context || !question || afterGap || summary.redacted) return [];
  const isUnasked = (record: ToolRecord): boolean =>
    record.timing === "due" &&
    !record.delivered &&
    !record.redacted &&
    (record.agent ?? summary.agent) === summary.agent &&
    !history.hasCalled(record.name) &&
    !joins.some((join) => join.record === record);
  const unasked = records.filter(isUnasked).filter((record) => isAbout(record, question));
  if (unasked.length === 0 || isRetry(parent)) return [];

  const request = squash(context.blocks.map((block) => block.text).join("\n"));
  return unasked.flatMap(({ result, name, id }): Observation[] => {
    const passages = result ? passagesOf(result, question) : [];
    const text = passages.join("\n");
    if (text.length < SHORTEST_PASSAGE || holdsAny(request, passages)) return [];
    const bytes = byteLength(text);
    return [
      {
        cause: "retrieval_not_sent",
        severity: "high",
        detail: `A tool fetched ${formatNumber(bytes)} bytes of text for the user's question, and none of it is in the request.`,
        byteDelta: -bytes,
        evidence: {
          tool: name,
          tool_call: id,
          bytes_before: bytes,
          bytes_after: 0,
          tokens: estimateTokens(text),
          before: clip(text, SNIPPET_LENGTH),
        },
        withdrawnBy: id,
      },
    ];
  });
};

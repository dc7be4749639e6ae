// Text that the program fetched for a question, and that the model never got. No reply asks for such a call, so only its
// arguments say what it was for.
import { featuresOf } from "../../../../sdk/src/core/lens/features.ts";
import { asText } from "../../../formats/json.ts";
import { formatNumber } from "../../../numbers.ts";
import { byteLength, clip } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { isUserText } from "../../context/turns.ts";
import { isRetry } from "../../lineage/relation.ts";
import { namesRetrieval } from "../../text/tool-names.ts";
import { estimateTokens } from "../../tokens/estimate.ts";
import { Comparable, decodeJsonText, leavesOf, squash } from "../../tools/result-match.ts";
import type { ToolRecord } from "../../tools/tool-join.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

/** A shorter result is a verdict, an id or a receipt, which the program uses by itself. */
const FEWEST_PASSAGE_BYTES = 120;
/** What a tool that is named as a search returns is for the model, even if it is one sentence. */
const FEWEST_SEARCH_BYTES = 60;
const FEWEST_QUERY_TERMS = 2;
/** A program may pass on only the best few passages, so any one of these many pieces will do. */
const PIECES = 40;
const PIECE_LENGTH = 40;

function isAbout(record: ToolRecord, question: ContextBlock): boolean {
  const asked = featuresOf(question.text).terms;
  const fewest = namesRetrieval(record.name) ? 1 : FEWEST_QUERY_TERMS;
  return leavesOf(decodeJsonText(record.args)).some((value) => {
    const query = featuresOf(asText(value)).terms;
    const shared = query.intersection(asked).size;
    return shared >= fewest && shared >= query.size / 2;
  });
}

/** Ids and addresses have neither. Chinese and Japanese prose has no spaces. */
const SPACE_OR_NON_ASCII = /\s|\P{ASCII}/u;

/** The result's running text, as opposed to its ids, scores and vectors, and to the question that it echoes. */
function passagesOf(result: Comparable, question: ContextBlock): string[] {
  const isProse = (value: unknown): value is string =>
    typeof value === "string" && value.length >= PIECE_LENGTH && SPACE_OR_NON_ASCII.test(value);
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

type Facts = Pick<StepFacts, "context" | "records" | "history">;

interface Retrieval {
  record: ToolRecord;
  passages: string[];
}

/** The calls that the program itself made for the request's question, and whose text no earlier step had. */
function retrievalsFor({ context, records, history }: Facts): Retrieval[] {
  const question = context?.blocks.findLast(isUserText);
  if (!question) return [];
  return records
    .filter(
      ({ timing, delivered, redacted, name }) =>
        timing === "due" && !delivered && !redacted && !history.hasCalled(name),
    )
    .map((record) => ({ record, passages: record.result ? passagesOf(record.result, question) : [] }))
    .filter(
      ({ record, passages }) =>
        byteLength(passages.join("\n")) >= (namesRetrieval(record.name) ? FEWEST_SEARCH_BYTES : FEWEST_PASSAGE_BYTES),
    );
}

/** The ids of the retrievals that the request holds, wherever its template puts them. */
export function sentRetrievals(facts: Facts): string[] {
  const retrievals = retrievalsFor(facts);
  if (!facts.context || retrievals.length === 0) return [];
  const request = squash(facts.context.blocks.map((block) => block.text).join("\n"));
  return retrievals.filter(({ passages }) => holdsAny(request, passages)).map(({ record }) => record.id);
}

export const unsentRetrieval: Detector = (facts) => {
  const { context, parent, summary, joins, account, afterGap } = facts;
  const question = account.entering.map((index) => context?.blocks[index]).findLast(isUserText);
  if (!question || afterGap || summary.redacted || isRetry(parent)) return [];
  const { retrieved = [] } = summary;
  const isUnsent = ({ record }: Retrieval): boolean =>
    !retrieved.includes(record.id) &&
    !joins.some((join) => join.record === record) &&
    (record.agent ?? summary.agent) === summary.agent &&
    isAbout(record, question);

  return retrievalsFor(facts)
    .filter(isUnsent)
    .map(({ record: { name, id }, passages }): Observation => {
      const text = passages.join("\n");
      const bytes = byteLength(text);
      // A program may choose among its sources, and a check of the question, such as moderation, explains itself in prose.
      const mayBeUnwanted = retrieved.length > 0 || (!namesRetrieval(name) && passages.length === 1);
      return {
        cause: "retrieval_not_sent",
        severity: mayBeUnwanted ? "low" : "high",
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
      };
    });
};

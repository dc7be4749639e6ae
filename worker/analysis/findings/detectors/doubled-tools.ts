// A tool's schema, or its result, that one request holds twice.
import { byteLength, clip } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { isUserText } from "../../context/turns.ts";
import { shortName } from "../../text/short-name.ts";
import { estimateTokens } from "../../tokens/estimate.ts";
import { Comparable } from "../../tools/result-match.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

/** A user may well answer with a short result, such as a name. */
const SHORTEST_RESULT = 40;
/** Many clients pass an MCP result on whole, and a short one costs little. */
const SHORTEST_MCP_TEXT = 1000;

function observe(cause: Observation["cause"], detail: string, block: ContextBlock, copy: string): Observation {
  const evidence = {
    path: block.path,
    tool: shortName(block.name),
    tokens: estimateTokens(copy),
    after: clip(copy, SNIPPET_LENGTH),
  };
  return { cause, severity: "low", detail, byteDelta: byteLength(copy), evidence };
}

function doubledSchemas({ sent, refusal }: StepFacts): Observation[] {
  // A refusal names its own rule. A tool that is added in a message may well be one of the list.
  if (!sent || refusal) return [];
  const listed = sent.blocks.filter(({ kind, message }) => kind === "tool_schema" && message === undefined);
  const copies = [...Map.groupBy(listed, ({ key }) => key).values()].flatMap((same) => same.slice(1));
  return copies.map((block) => observe("doubled_tool", "A tool is in the request's list twice.", block, block.text));
}

/** The text of an MCP result that is sent whole, if its structured content says the same. */
function repeatedMcpText({ text }: ContextBlock): string | undefined {
  if (!/"structured(Content|_content)"/.test(text)) return undefined;
  const sent = new Comparable(text);
  const isRepeated = sent.text.length >= SHORTEST_MCP_TEXT && sent.structured?.squashed.includes(sent.squashed);
  return isRepeated ? sent.text : undefined;
}

function doubledResults({ arrivals }: StepFacts): Observation[] {
  const newest = arrivals.filter(({ isNewest }) => isNewest).map(({ block }) => block);
  const messages = new Set(newest.filter(isUserText).map(({ text }) => text));
  return newest
    .filter(({ kind, bytes }) => kind === "tool_result" && bytes >= SHORTEST_RESULT)
    .flatMap((block) => {
      if (messages.has(block.text)) {
        return observe("doubled_result", "A tool's result is sent again as a user message.", block, block.text);
      }
      const copy = repeatedMcpText(block);
      const detail = "An MCP result is sent both as text and as structured content that says the same.";
      return copy === undefined ? [] : observe("doubled_result", detail, block, copy);
    });
}

// Redaction can make different texts alike.
export const doubledTools: Detector = (facts) =>
  facts.summary.redacted ? [] : [...doubledSchemas(facts), ...doubledResults(facts)];

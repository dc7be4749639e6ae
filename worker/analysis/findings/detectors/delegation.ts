// Faults where work passes between agents: an answer that does not come back, and instructions that do not change.
import { byteLength, clip } from "../../../text.ts";
import { type Context, type ContextBlock, isInstruction } from "../../context/context.ts";
import { proseOf, TELLING_BYTES } from "../../context/turns.ts";
import { advancesConversation } from "../../lineage/relation.ts";
import { shortName } from "../../text/short-name.ts";
import { Comparable, squash } from "../../tools/result-match.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Detector } from "../step-facts.ts";

const SAYS_NO_ANSWER = /^[^\n]{0,60}\b(no|without( an?)?|empty) (text )?(output|response|result|content|reply)\W*$/i;

const isVoid = ({ text }: ContextBlock): boolean => new Comparable(text).saysNothing || SAYS_NO_ANSWER.test(text);

/** A sub-agent answered, and the call that started it has an empty result. */
export const lostAnswer: Detector = ({ context, parent, summary, newResults, history, joins }) => {
  if (!context || !parent || !advancesConversation(parent) || newResults.length !== 1) return [];
  const result = context.blocks[newResults[0]!]!;
  const call = context.blocks[result.call ?? -1];
  const answerAt = history.summaries.length - 1;
  const last = history.summaries[answerAt];
  if (!call || !last || last.conversation <= parent.index || last.state !== "ok" || last.called) return [];
  const { replyText = "" } = last;
  if (byteLength(replyText) < TELLING_BYTES || result.isError || !isVoid(result)) return [];
  // The tool's record shows that it returned more, which is reported as a cut or a mismatch.
  if (joins.some(({ verdict }) => verdict?.kind === "cut" || verdict?.kind === "different")) return [];

  const brief = squash(history.summaries[last.conversation]?.userText ?? "").slice(0, 2 * TELLING_BYTES);
  const isBriefedByCall = brief.length >= TELLING_BYTES && squash(call.text).includes(brief);
  const isNamedSubAgent = last.parentAgent !== undefined && last.parentAgent === summary.agent;
  // A tool may ask a model for its own ends, such as a query that then finds nothing.
  const isDelegation = /agent|task|delegat|^ask/i.test(call.name ?? "") && (isBriefedByCall || isNamedSubAgent);
  if (!isDelegation && !(isBriefedByCall && isNamedSubAgent)) return [];
  return [
    {
      cause: "answer_not_returned",
      severity: "high",
      detail: `A sub-agent answered in step ${answerAt}, and its caller is given an empty result.`,
      byteDelta: -byteLength(replyText),
      evidence: {
        path: result.path,
        tool: shortName(call.name),
        before: clip(replyText, SNIPPET_LENGTH),
        after: clip(result.text, SNIPPET_LENGTH),
      },
    },
  ];
};

const instructionsOf = ({ blocks }: Context): string => proseOf(blocks.filter(isInstruction));
const lettersOf = (name: string): string => name.toLowerCase().replaceAll(/[^\p{L}\p{N}]/gu, "");

/** The model handed the work to another agent by name, and that agent runs under the first one's system prompt. */
export const staleInstructions: Detector = ({ context, parent, summary: { agent } }) => {
  if (!context || !parent || !agent || !parent.summary.agent || parent.summary.agent === agent) return [];
  const isTransfer = (tool: string): boolean =>
    /^(transfer|handoff)/i.test(tool) && lettersOf(tool).endsWith(lettersOf(agent));
  const tool = parent.summary.called?.find(isTransfer);
  const instructions = instructionsOf(context);
  if (!tool || instructions === "" || instructions !== instructionsOf(parent.context)) return [];
  return [
    {
      cause: "stale_instructions",
      severity: "medium",
      detail: `The agent that takes over is sent the system prompt of the agent that handed over in step ${parent.index}.`,
      byteDelta: 0,
      evidence: {
        path: context.blocks.find(isInstruction)?.path,
        compared_with_step: parent.index,
        tool,
        after: clip(instructions, SNIPPET_LENGTH),
      },
    },
  ];
};

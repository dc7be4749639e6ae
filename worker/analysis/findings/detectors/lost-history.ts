// Turns that the parent step had, and this step lacks. How grave that is depends on what the model still needs, and not on
// how much went.
import { formatNumber, plural } from "../../../numbers.ts";
import { unproducedTurns } from "../../account/account.ts";
import { swapsExamples } from "../../account/examples.ts";
import { isSingleUse } from "../../account/single-use.ts";
import { type ContextBlock, isConversation } from "../../context/context.ts";
import { isAssistant, isTelling, isUserText } from "../../context/turns.ts";
import type { LostTask } from "../../harm/follow-task.ts";
import { describeTask, type Task } from "../../harm/task.ts";
import { taskPresence } from "../../harm/task-presence.ts";
import type { Compaction, Parent } from "../../lineage/parent.ts";
import { isHandoff } from "../../lineage/relation.ts";
import { estimatedInput, type TaskState } from "../../summary/step-summary.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";
import { AS_SINGLE_USE, describeLoss, snippetOf } from "./describe-loss.ts";

type Verdict = Pick<Observation, "cause" | "severity" | "detail"> & Partial<Observation>;

/** The conversation has none of its own turns. Either it starts empty, or it has someone else's. */
function forgotten({ context, account }: StepFacts, what: string): Verdict {
  const blocks = context?.blocks ?? [];
  const [strangeTurn] = unproducedTurns(account, blocks);
  const stranger = blocks[strangeTurn?.[0] ?? -1];
  if (!stranger) {
    return {
      cause: "history_reset",
      severity: "high",
      detail: `The request starts empty: it lacks ${what}, and the reply.`,
    };
  }
  return {
    cause: "foreign_history",
    severity: "high",
    detail: `Turns that no call of this trace produced stand in place of ${what}.`,
    evidence: { path: stranger.path, after: snippetOf(stranger) },
  };
}

/** Two conversations can share a stock answer, and then the foreign one looks like the next turn of the other. */
function startsWithStrangers({ context, account }: StepFacts, parent: Parent): boolean {
  if (parent.compaction || isHandoff(parent)) return false;
  const blocks = context?.blocks ?? [];
  const [firstStranger] = unproducedTurns(account, blocks).flat();
  // Turns that follow the conversation's own are those of calls that were not captured.
  const firstOwn = blocks.findIndex(
    (block, index) => isConversation(block) && ["carried", "reply"].includes(account.origins[index]!),
  );
  return firstStranger !== undefined && firstStranger < firstOwn && isTelling(blocks[firstStranger]!);
}

function summariserSentence({ summariserSawIt }: LostTask, { writtenAt }: Compaction): string {
  if (writtenAt === undefined) return "The call that wrote it was not captured, so whether it saw the task is unknown.";
  return summariserSawIt
    ? `The call that wrote it, step ${writtenAt}, saw the task and left it out.`
    : `The call that wrote it, step ${writtenAt}, was never shown the task.`;
}

function taskLoss(task: LostTask, parent: Parent, what: string): Verdict {
  const common = { severity: "high", evidence: { before: task.quote } } as const;
  const { compaction } = parent;
  if (isHandoff(parent)) {
    return {
      ...common,
      cause: "lost_at_handoff",
      detail: `The agent that takes over is not told the user's task. It lacks ${what}.`,
    };
  }
  if (!compaction)
    return { ...common, cause: "lost_task", detail: `The user's task is gone: the context lost ${what}.` };
  return {
    ...common,
    cause: task.summariserSawIt === false ? "summariser_lacked_task" : "summary_lost_task",
    detail: `The user's task is gone: a summary that does not keep it replaced ${what}. ${summariserSentence(task, compaction)}`,
    evidence: { ...common.evidence, after: snippetOf(compaction.summary) },
  };
}

/** Whether the message that the model is still working on went, with no newer one from the user. */
function lostCurrentRequest({ context, account }: StepFacts, parent: Parent): boolean {
  const current = parent.context.blocks.findLast(isUserText);
  const hasNewer = account.entering.some((index) => isUserText(context?.blocks[index]));
  // A message that goes as soon as it is answered is a correction or a nudge.
  if (!current || hasNewer || current === parent.context.blocks.at(-1)) return false;
  return isTelling(current) && account.lost.includes(current);
}

/** A message with fewer terms of its own, such as "Yes, go ahead", is nothing that a summary would repeat. */
const FEWEST_REQUEST_TERMS = 6;

/** The user's later request, which the model was working on with tools, if the summary does not keep it. */
function requestLeftOut({ context, account }: StepFacts, parent: Parent): Task | undefined {
  const before = parent.context.blocks;
  // A message that follows a tool's result is a program's nudge. The user speaks after an answer.
  const current = before.findLast((block, index) => isUserText(block) && isAssistant(before[index - 1]));
  const isAtWork = parent.summary.carriesHistory && parent.summary.called;
  if (!context || !current || !isAtWork || !account.lost.includes(current)) return undefined;
  const request = describeTask(current, parent.context);
  if (request.terms.length < FEWEST_REQUEST_TERMS) return undefined;
  return taskPresence(request, context, parent.compaction?.summary) === "lost" ? request : undefined;
}

function judgeSummary(facts: StepFacts, parent: Parent, what: string, taskStays: string): Verdict {
  const request = requestLeftOut(facts, parent);
  if (!request) return { cause: "compacted", severity: "low", detail: `A summary replaced ${what}.${taskStays}` };
  return {
    cause: "compacted",
    // A later message is often only the user's answer to a question, which the work has used already.
    severity: "low",
    detail: `A summary replaced ${what}. It does not keep the user's latest request, which the model was working on.`,
    evidence: { before: request.quote },
  };
}

function taskSentence(task: TaskState | undefined): string {
  if (!task || task.isLost) return "";
  return task.isInDoubt
    ? " Little of the task's wording is left, but the summary may state it in other words."
    : " The task is still there.";
}

function judgeLoss(facts: StepFacts, parent: Parent, lost: ContextBlock[], what: string): Verdict {
  const { lostTask, summary } = facts;
  if (parent.isForgotten || (lostTask && startsWithStrangers(facts, parent))) return forgotten(facts, what);
  if (lostTask) return taskLoss(lostTask, parent, what);
  const taskStays = taskSentence(summary.task);
  if (parent.compaction) return judgeSummary(facts, parent, what, taskStays);
  if (isHandoff(parent)) {
    return {
      cause: "filtered_at_handoff",
      severity: "low",
      detail: `The agent that takes over is not given ${what}.${taskStays}`,
    };
  }
  const detail = `The context lost ${what}.`;
  if (isSingleUse(lost, parent)) return { cause: "lost_history", detail, ...AS_SINGLE_USE };
  if (swapsExamples(facts.account, facts.context?.blocks ?? [], facts.history)) {
    const harmlessBecause = "They look like examples, and others took their place.";
    return { cause: "lost_history", severity: "info", detail, harmlessBecause };
  }
  // The model answered a question that another call had reworded, and the history keeps the user's own words.
  const wasReworded = (block: ContextBlock): boolean =>
    block === parent.context.blocks.at(-1) && facts.history.wasReplyInOtherRole(block);
  if (lost.every(wasReworded)) return { cause: "lost_history", detail, ...AS_SINGLE_USE };
  // The window that took the task slides on. That is one fault, and not a new one with each step.
  if (summary.task?.isLost) return { cause: "lost_task", severity: "low", detail };
  if (lostCurrentRequest(facts, parent)) {
    return { cause: "lost_history", severity: "medium", detail: `${detail} The user's latest message is among them.` };
  }
  return { cause: "lost_history", severity: "low", detail: detail + taskStays };
}

export const lostHistory: Detector = (facts) => {
  const { parent, account } = facts;
  const lost = account.lost.filter(isConversation);
  if (!parent || lost.length === 0) return [];
  const { byteDelta, evidence } = describeLoss(lost, parent);
  const what = `${plural(evidence.messages ?? 0, "message")} of step ${parent.index} (${formatNumber(-byteDelta)} bytes)`;
  const verdict = judgeLoss(facts, parent, lost, what);
  const taskPath = lost.find(({ key }) => key === facts.lostTask?.key)?.path;
  return [{ ...verdict, byteDelta, evidence: { ...evidence, path: taskPath ?? evidence.path, ...verdict.evidence } }];
};

/** What the provider says that it took out of the request before the model read it. */
export const clearedByProvider: Detector = ({ reply }) => {
  const { toolResults = 0, thinkingTurns = 0, tokens = 0 } = reply?.cleared ?? {};
  if (toolResults + thinkingTurns + tokens === 0) return [];
  const parts = [
    toolResults > 0 && plural(toolResults, "old tool result"),
    thinkingTurns > 0 && `the thinking of ${plural(thinkingTurns, "turn")}`,
  ].filter(Boolean);
  const amount = tokens > 0 ? `: ${plural(tokens, "token")}` : "";
  return [
    {
      cause: "cleared_by_provider",
      severity: "low",
      detail: `The provider cleared ${parts.join(" and ") || "old content"} before the model read the request${amount}.`,
      byteDelta: 0,
      evidence: { path: "response", tokens: tokens || undefined },
    },
  ];
};

/** Our estimate can be this much too high, so only a larger excess shows that the provider cut the input. */
const ESTIMATE_MARGIN = 1.25;

/** With `truncation: "auto"` the provider drops the oldest turns of an input that does not fit, and does not say so. */
export const truncatedByProvider: Detector = ({ context, summary }) => {
  const { window, usage, state } = summary;
  if (!context?.mayTruncate || state !== "ok" || !window || !usage.prompt) return [];
  const sent = estimatedInput(summary);
  if (sent <= window || sent < usage.prompt * ESTIMATE_MARGIN) return [];
  return [
    {
      cause: "truncated_by_provider",
      severity: "medium",
      detail: `The input of about ${plural(sent, "token")} did not fit, and the request lets the provider drop its oldest turns. The provider counted ${formatNumber(usage.prompt)}.`,
      byteDelta: 0,
      evidence: { path: "truncation", tokens: sent - usage.prompt },
    },
  ];
};

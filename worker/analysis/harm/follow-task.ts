// Follows a conversation's task from each step to the next.
import type { Account } from "../account/account.ts";
import { swapsExamples, withoutExamples } from "../account/examples.ts";
import { isSingleUse } from "../account/single-use.ts";
import { type Context, isConversation } from "../context/context.ts";
import { History } from "../lineage/history.ts";
import type { EarlierStep, Parent } from "../lineage/parent.ts";
import { isBranch, isSameConversation } from "../lineage/relation.ts";
import type { TaskState } from "../summary/step-summary.ts";
import { statesOtherWish } from "./stated-wish.ts";
import { taskPresence } from "./task-presence.ts";
import { describeTask, type Task, taskBlockOf } from "./task.ts";

export interface LostTask extends Task {
  /** If a summary took its place: whether the call that wrote that was shown the task. Undefined if that is unknown. */
  summariserSawIt?: boolean;
}

export interface FollowedTask {
  /** For the step's summary. */
  state: TaskState | undefined;
  /** Set if this step is the first to hold the task. */
  stated?: Task;
  /** Set if the parent told the model its task, and this step does not. */
  lost?: LostTask;
}

interface Followed {
  context: Context;
  parent: Parent | undefined;
  account: Account;
  history: History;
  /** Reads an earlier step, by its index. */
  read(index: number | undefined): Promise<EarlierStep | undefined>;
}

function findAnew({ context, history, parent }: Followed): FollowedTask {
  const block = taskBlockOf(context, (each) => history.wasReply(each));
  if (!block) return { state: undefined };
  // A branch with its parent's task keeps the first description of it. The instructions may have come to restate the task
  // since, as a working memory does, and a new description would leave out the very words that they keep.
  const inherited = isBranch(parent) ? parent?.summary.task : undefined;
  if (inherited && history.taskOf({ task: inherited })?.key === block.key)
    return { state: { statedAt: inherited.statedAt } };
  return { state: { statedAt: history.summaries.length }, stated: describeTask(block, context) };
}

/** Whether what was taken for the task was only something sent with it, such as retrieved text or a wrapper. */
function wasMistaken(task: Task, parent: Parent, { lost, shortened }: Account): boolean {
  if (shortened.some(({ was, isSingleUse }) => isSingleUse && was.key === task.key)) return true;
  const conversation = lost.filter(isConversation);
  return conversation.some(({ key }) => key === task.key) && isSingleUse(conversation, parent);
}

export async function followTask(step: Followed): Promise<FollowedTask> {
  const { context, parent, account, history } = step;
  const before = isSameConversation(parent) && !parent?.isForgotten ? parent?.summary.task : undefined;
  const task = history.taskOf({ task: before });
  if (!parent || !before || !task || wasMistaken(task, parent, account)) return findAnew(step);

  const { statedAt } = before;
  if (context.blocks.some(({ key }) => key === task.key)) return { state: { statedAt } };
  if (account.lost.some(({ key }) => key === task.key) && swapsExamples(account, context.blocks, history)) {
    // What was taken for the task was the first example's question.
    return findAnew({ ...step, context: { ...context, blocks: withoutExamples(context.blocks, history) } });
  }
  // Reading every block for the task's words is slow, and the answer changes only when something has gone.
  const hasLostContent = account.lost.length > 0 || account.shortened.length > 0;
  if (before.isLost || !hasLostContent) return { state: before };

  // The summary that kept the task at an earlier step is still what keeps it.
  const summary = parent.compaction?.summary ?? context.blocks.find(({ key }) => key === before.keptBy);
  if (before.isInDoubt && summary?.key === before.keptBy) return { state: before };
  if (taskPresence(task, context, summary) !== "lost") return { state: { statedAt, keptBy: summary?.key } };

  const summariser = await step.read(parent.compaction?.writtenAt);
  const summariserSawIt = summariser && taskPresence(task, summariser.context, undefined) !== "lost";
  // Only a call that was shown the task can have put it into other words.
  if (summary && summariserSawIt !== false && statesOtherWish(summary, task, parent.context)) {
    return { state: { statedAt, keptBy: summary.key, isInDoubt: true } };
  }
  return { state: { statedAt, isLost: true }, lost: { ...task, summariserSawIt } };
}

// Reads the earlier steps that a step may continue, as few as will do, and picks its parent among them.
import { type Context, type ContextBlock, heldHistoryOf, isConversation } from "../context/context.ts";
import { effectiveContext } from "../context/effective.ts";
import { proseOf } from "../context/turns.ts";
import { hasFailed } from "../summary/step-state.ts";
import { namesHandoff } from "../text/tool-names.ts";
import { chooseParent, chooseSource, type LaterStep, plainParent } from "./choose-parent.ts";
import { type RecentReply, SHORTEST_SUMMARY } from "./compaction.ts";
import { History } from "./history.ts";
import { overlapOf } from "./overlap.ts";
import type { EarlierStep, Parent } from "./parent.ts";
import { relate } from "./relate.ts";
import { isHandoff, isSameConversation, lineOf } from "./relation.ts";

/** Gives earlier steps again. */
export interface ContextSource {
  /** The request as it was sent. Undefined if the step has no blocks, or is damaged. */
  contextById(stepId: string): Promise<Context | undefined>;
  /** Empty if no reply is stored, or it is damaged. */
  replyById(stepId: string): Promise<ContextBlock[]>;
}

/** How many steps back the call that wrote a summary is looked for. */
const RECENT_REPLIES = 6;

export class ParentFinder {
  readonly #source: ContextSource;
  readonly #history: History;

  constructor(source: ContextSource, history: History) {
    this.#source = source;
    this.#history = history;
  }

  async parentOf(step: LaterStep): Promise<Parent | undefined> {
    const history = this.#history;
    const candidates: EarlierStep[] = [];
    for (const index of history.candidates(step.agent, step.context)) {
      const candidate = await this.read(index);
      if (!candidate) continue;
      // Most steps plainly continue the likeliest candidate, and then the others need not be read and parsed.
      const plain = candidates.length === 0 ? plainParent(step, candidate) : undefined;
      if (plain) return plain;
      candidates.push(candidate);
    }
    const clues = { history, replies: await this.#recentReplies() };
    const parent = chooseParent(step, candidates, clues);
    if (isSameConversation(parent) || heldHistoryOf(step.context)) return parent;

    // Another agent, or the same one under other instructions, may have handed the conversation over.
    const lastSpeaker = await this.read(history.stepThatSpokeLast(step.context));
    const source = chooseSource(step, lastSpeaker ? [lastSpeaker, ...candidates] : candidates, clues);
    return isHandoff(source) ? source : (parent ?? source ?? (await this.#emptyHandoff(step)));
  }

  /** The step before, if it called for a handoff and this request has no conversation at all to link it by. */
  async #emptyHandoff({ context }: LaterStep): Promise<Parent | undefined> {
    const { summaries } = this.#history;
    if (context.blocks.some(isConversation) || !summaries.at(-1)?.called?.some(namesHandoff)) return undefined;
    const previous = await this.read(summaries.length - 1);
    return previous && relate(overlapOf(previous, context), context, [], "handoff");
  }

  /** The step whose cache entry a step could read. That is its parent, unless the parent failed and so left none. */
  async cacheSourceOf(step: LaterStep, parent: Parent): Promise<Parent | undefined> {
    const history = this.#history;
    const ancestors = lineOf(history.summaries, parent.index, () => true);
    const index = ancestors.find((each) => !hasFailed(history.summaries[each]!));
    if (index === parent.index) return parent;
    const candidate = await this.read(index);
    return candidate && chooseParent(step, [candidate], { history, replies: [] });
  }

  async read(index: number | undefined): Promise<EarlierStep | undefined> {
    const summary = this.#history.summaries[index ?? -1];
    if (index === undefined || !summary || summary.unparsed) return undefined;
    const sent = await this.#source.contextById(summary.id);
    return sent && { index, summary, context: effectiveContext(sent, this.#history) };
  }

  async #recentReplies(): Promise<RecentReply[]> {
    const { summaries } = this.#history;
    const replies: RecentReply[] = [];
    for (let step = summaries.length - 1; step >= Math.max(0, summaries.length - RECENT_REPLIES); step--) {
      const { id, replyText = "", called, lastKey } = summaries[step]!;
      if (called || replyText.length < SHORTEST_SUMMARY) continue;
      replies.push({ step, text: proseOf(await this.#source.replyById(id)), answeredKey: lastKey });
    }
    return replies.filter(({ text }) => text !== "");
  }
}

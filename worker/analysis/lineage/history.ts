// What the steps analysed so far tell about the next one. All of it is rebuilt from their summaries.
import { type Context, isConversation } from "../context/context.ts";
import type { StepSummary } from "../summary/step-summary.ts";

const RECENT = 4;
const BY_CONTENT = 6;
/** Candidates are in memory together. */
const CANDIDATE_BYTES = 24 * 2 ** 20;
const MAX_GENERATIONS = 64;

export class History {
  readonly summaries: StepSummary[] = [];
  /** The ids of the tool records whose results have reached the model. */
  readonly claimed = new Set<string>();
  readonly #recent = new Map<string | undefined, number[]>();
  /** For the key of a step's last block or reply, and for its reply's id: the latest such step. */
  readonly #endingIn = new Map<string, number>();
  readonly #lastUnread = new Map<string | undefined, number>();
  readonly #inMessages = new Map<string, number>();

  constructor(summaries: StepSummary[]) {
    for (const summary of summaries) this.add(summary);
  }

  add(summary: StepSummary): void {
    const index = this.summaries.push(summary) - 1;
    const { agent } = summary;
    for (const link of summary.links ?? []) {
      this.claimed.add(link.record);
      if (link.inMessage) this.#inMessages.set(link.tool, (this.#inMessages.get(link.tool) ?? 0) + 1);
    }
    if (summary.unparsed !== undefined) {
      this.#lastUnread.set(agent, index);
      return;
    }
    this.#recent.set(agent, [index, ...(this.#recent.get(agent) ?? [])].slice(0, RECENT));
    for (const key of [summary.lastKey, ...(summary.replyKeys ?? [])])
      if (key) this.#endingIn.set(`${key} ${agent}`, index);
    for (const id of summary.heldAs ?? []) this.#endingIn.set(id, index);
  }

  /** The steps that `context` may continue, likeliest first: those that end in something it holds, then the latest. */
  candidates(agent: string | undefined, context: Context): number[] {
    const found = new Set(context.held.flatMap(({ id }) => this.#endingIn.get(id) ?? []));
    for (const block of context.blocks.toReversed()) {
      const step = isConversation(block) ? this.#endingIn.get(`${block.key} ${agent}`) : undefined;
      if (step !== undefined && found.add(step).size >= BY_CONTENT) break;
    }
    let room = CANDIDATE_BYTES;
    return [...new Set([...found, ...(this.#recent.get(agent) ?? [])])].filter(
      (step, order) => (room -= this.summaries[step]!.size) > 0 || order === 0,
    );
  }

  /** Whether `step` goes on from `from`, directly or through other steps. */
  readonly descends = (step: number, from: number): boolean => {
    for (let generation = 0; step > from && generation < MAX_GENERATIONS; generation++) {
      const { parent, relation } = this.summaries[step]!;
      if (parent === undefined || relation === "sibling" || relation === "branch") return false;
      step = parent;
    }
    return step === from;
  };

  /** Whether the agent made a call after step `index` whose request could not be read. */
  hasUnreadSince(agent: string | undefined, index: number): boolean {
    return (this.#lastUnread.get(agent) ?? -1) > index;
  }

  readonly isUsuallyInMessage = (tool: string): boolean => (this.#inMessages.get(tool) ?? 0) >= 2;
}

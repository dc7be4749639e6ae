// What the steps analysed so far tell about the next one. All of it is rebuilt from their summaries.
import { type Context, isConversation } from "../context/context.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { isSameConversation, lineOf } from "./relation.ts";

/** How many of an agent's latest steps are candidates for a parent, whatever they hold. */
const RECENT_CANDIDATES = 4;
/** How many more are found by what they end in. */
const CONTENT_CANDIDATES = 6;
/** The candidates' requests are in memory together, so their total size is limited. */
const CANDIDATE_BYTES = 24 * 2 ** 20;
/** How far back one step's ancestors are followed. */
const MAX_GENERATIONS = 64;

type Agent = string | undefined;

export class History {
  readonly summaries: StepSummary[] = [];
  /** The ids of the recorded tool calls whose results have reached the model. */
  readonly deliveredResults = new Set<string>();
  /** Each agent's latest steps, the newest first. */
  readonly #recentSteps = new Map<Agent, number[]>();
  /** For the key of a step's last block or reply, and for the id that a provider holds it by: the latest such step. */
  readonly #stepEndingIn = new Map<string, number>();
  readonly #lastUnparsedStep = new Map<Agent, number>();
  /** For each tool, how often its result came back in an ordinary message. */
  readonly #resultsInMessages = new Map<string, number>();

  constructor(summaries: StepSummary[]) {
    for (const summary of summaries) this.add(summary);
  }

  add(summary: StepSummary): void {
    const { agent } = summary;
    const index = this.summaries.length;
    this.summaries.push(summary);
    for (const { record, tool, inMessage } of summary.links ?? []) {
      this.deliveredResults.add(record);
      if (inMessage) this.#resultsInMessages.set(tool, (this.#resultsInMessages.get(tool) ?? 0) + 1);
    }
    if (summary.unparsed !== undefined) {
      this.#lastUnparsedStep.set(agent, index);
      return;
    }
    this.#recentSteps.set(agent, [index, ...(this.#recentSteps.get(agent) ?? [])].slice(0, RECENT_CANDIDATES));
    for (const key of [summary.lastKey, ...(summary.replyKeys ?? [])]) {
      if (key) this.#stepEndingIn.set(`${key} ${agent}`, index);
    }
    for (const id of summary.heldAs ?? []) this.#stepEndingIn.set(id, index);
  }

  /** The steps that `context` may continue, likeliest first: those that end in something it holds, then the latest. */
  candidates(agent: Agent, context: Context): number[] {
    const found = new Set(context.held.flatMap(({ id }) => this.#stepEndingIn.get(id) ?? []));
    for (const block of context.blocks.filter(isConversation).reverse()) {
      const step = this.#stepEndingIn.get(`${block.key} ${agent}`);
      if (step === undefined) continue;
      found.add(step);
      if (found.size >= CONTENT_CANDIDATES) break;
    }
    for (const step of this.#recentSteps.get(agent) ?? []) found.add(step);

    const fitting: number[] = [];
    let bytes = 0;
    for (const step of found) {
      bytes += this.summaries[step]!.size;
      if (fitting.length > 0 && bytes >= CANDIDATE_BYTES) break;
      fitting.push(step);
    }
    return fitting;
  }

  /** Whether `step` goes on from `ancestor`, directly or through other steps of the same conversation. */
  readonly descends = (step: number, ancestor: number): boolean => {
    const line = lineOf(this.summaries, step, isSameConversation).take(MAX_GENERATIONS + 1);
    return line.find((each) => each <= ancestor) === ancestor;
  };

  /** Whether the agent made a call after step `index` whose request could not be read. */
  hasUnparsedSince(agent: Agent, index: number): boolean {
    return (this.#lastUnparsedStep.get(agent) ?? -1) > index;
  }

  /** Whether the agent puts this tool's results into ordinary messages, as agents without tool calls do. */
  readonly isUsuallyInMessage = (tool: string): boolean => (this.#resultsInMessages.get(tool) ?? 0) >= 2;
}

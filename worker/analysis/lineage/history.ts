// What the steps analysed so far tell about the next one. All of it is rebuilt from their summaries.
import { type Context, type ContextBlock, isConversation } from "../context/context.ts";
import type { HeldItem, HeldItems } from "../context/effective.ts";
import { isAssistant } from "../context/turns.ts";
import { MetadataHistory } from "../facts/step-metadata.ts";
import type { Task } from "../harm/task.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { shortName } from "../text/short-name.ts";
import { advancesConversation, isSameConversation, isSibling, lineOf } from "./relation.ts";

/** A reply is known inside another text by this much of its start, if it is among this many of the latest. */
const OPENING_LENGTH = 60;
const WRAPPED_REPLIES = 6;

/** How many of an agent's latest steps are candidates for a parent, whatever they hold. */
const RECENT_CANDIDATES = 4;
/** How many more are found by what they end in. */
const CONTENT_CANDIDATES = 6;
/** The candidates' requests are in memory together, so their total size is limited. */
const CANDIDATE_BYTES = 24 * 2 ** 20;
/** How far back one step's ancestors are followed. */
const MAX_GENERATIONS = 64;

type Agent = string | undefined;

export class History implements HeldItems {
  readonly summaries: StepSummary[] = [];
  /** The ids of the recorded tool calls whose results have reached the model. */
  readonly deliveredResults = new Set<string>();
  readonly metadata = new MetadataHistory();
  /** Each agent's latest steps, the newest first. */
  readonly #recentSteps = new Map<Agent, number[]>();
  /** For the key of a step's last block or reply, and for the id that a provider holds it by: the latest such step. */
  readonly #stepEndingIn = new Map<string, number>();
  readonly #lastUnparsedStep = new Map<Agent, number>();
  /** For each tool, how often its result came back in an ordinary message. */
  readonly #resultsInMessages = new Map<string, number>();

  /** For the key of each block of a reply, whichever agent made it: the latest such step. */
  readonly #stepThatSaid = new Map<string, number>();
  /** For a call's id: the step that made it. Null if several did, as with programs that number their calls from 0. */
  readonly #stepThatCalled = new Map<string, number | null>();
  readonly #timesSaid = new Map<string, number>();
  readonly #calledTools = new Set<string>();
  readonly #itemBlocks = new Map<string | undefined, HeldItem[]>();
  readonly #agentsWithSiblings = new Set<Agent>();
  readonly #continuedSteps = new Set<number | undefined>();

  constructor(summaries: StepSummary[]) {
    for (const summary of summaries) this.add(summary);
  }

  add(summary: StepSummary): void {
    const { agent } = summary;
    const index = this.summaries.length;
    this.summaries.push(summary);
    this.metadata.add(summary.metadata);
    for (const { record, tool, inMessage } of summary.links ?? []) {
      this.deliveredResults.add(record);
      if (inMessage) this.#resultsInMessages.set(tool, (this.#resultsInMessages.get(tool) ?? 0) + 1);
    }
    for (const record of summary.retrieved ?? []) this.deliveredResults.add(record);
    this.#addReply(summary, index);
    if (isSibling(summary)) this.#agentsWithSiblings.add(agent);
    if (advancesConversation(summary)) this.#continuedSteps.add(summary.parent);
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

  #addReply({ replyKeys = [], callIds = [], called = [], heldItems = [] }: StepSummary, index: number): void {
    for (const key of replyKeys) {
      this.#stepThatSaid.set(key, index);
      this.#timesSaid.set(key, (this.#timesSaid.get(key) ?? 0) + 1);
    }
    for (const id of callIds) this.#stepThatCalled.set(id, this.#stepThatCalled.has(id) ? null : index);
    for (const name of called) this.#calledTools.add(name);
    for (const [id, blocks] of Map.groupBy(heldItems, (item) => item.itemId)) this.#itemBlocks.set(id, blocks);
  }

  /** Whether a stored step replied with this block. */
  wasReply(block: ContextBlock): boolean {
    return this.#stepThatSaid.has(block.key);
  }

  /** Whether a stored step replied with this text, which another agent is now given as its input. */
  wasReplyInOtherRole({ key, role }: ContextBlock): boolean {
    return this.#stepThatSaid.has(key.replace(role, "assistant"));
  }

  /** How many stored replies hold this block. A model in a loop says the same thing many times. */
  timesSaid(block: ContextBlock): number {
    return this.#timesSaid.get(block.key) ?? 0;
  }

  /** Whether a block is a stored reply, or wraps a recent one, as an agent does with what its planner wrote. */
  wasProduced(block: ContextBlock): boolean {
    const wraps = ({ replyText = "" }: StepSummary): boolean =>
      replyText.length >= OPENING_LENGTH && block.text.includes(replyText.slice(0, OPENING_LENGTH));
    return this.wasReply(block) || this.summaries.slice(-WRAPPED_REPLIES).some(wraps);
  }

  /** Whether the agent has made calls that start afresh under the same instructions, as workers and classifiers do. */
  makesSeparateCalls(agent: Agent): boolean {
    return this.#agentsWithSiblings.has(agent);
  }

  /** Whether any reply so far has called this tool. */
  hasCalled(tool: string): boolean {
    return this.#calledTools.has(shortName(tool) ?? "");
  }

  /** Whether a later step is the next turn after this one. */
  isContinued(step: number): boolean {
    return this.#continuedSteps.has(step);
  }

  itemBlocks(id: string): HeldItem[] {
    return this.#itemBlocks.get(id) ?? [];
  }

  /** The task of a step's conversation, where the step that stated it has been added. */
  taskOf({ task }: Pick<StepSummary, "task">): Task | undefined {
    return this.summaries[task?.statedAt ?? -1]?.statedTask;
  }

  /** The one step whose reply made the call that the assistant's last turn ends in, known by its id and its content. */
  stepThatMadeLastCall({ blocks }: Context): number | undefined {
    const call = blocks.findLast(isAssistant);
    const step = this.#stepThatCalled.get(call?.callId ?? "") ?? -1;
    return call && this.summaries[step]?.replyKeys?.includes(call.key) ? step : undefined;
  }

  /** The latest step, of any agent, whose reply the assistant's last turn ends in. */
  stepThatSpokeLast(context: Context): number | undefined {
    return (
      this.stepThatMadeLastCall(context) ?? this.#stepThatSaid.get(context.blocks.findLast(isAssistant)?.key ?? "")
    );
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
    const caller = this.stepThatMadeLastCall(context);
    if (caller !== undefined && this.summaries[caller]?.agent === agent) found.add(caller);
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

// What a search looks through at each step: what the model saw, where that is not what was sent.
//
// Analysis keeps only the start of each item that a request can refer to, and does not write out held history. A search
// needs whole texts, so it resolves both here, and remembers only where its own text is.
import type { Context, ContextBlock } from "../../analysis/context/context.ts";
import {
  clearableResults,
  inheritsSetup,
  type SetupPart,
  setupPartOf,
  withoutCleared,
} from "../../analysis/context/effective.ts";
import { extendsHeldHistory } from "../../analysis/lineage/relation.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import type { Reply } from "../../formats/types.ts";
import type { StepReader } from "../../reading/step-reader.ts";

/** Where the text is in all that the provider holds of a step, its reply included. */
interface Holding {
  inSetup: SetupPart[];
  /** Whether a message has it, other than a tool result that the provider may clear. */
  inMessage: boolean;
  /** How many results the provider may clear, the oldest first. */
  results: number;
  /** The number, from 1, of the last of those that has the text. It is 0 if none has. */
  lastResultWithText: number;
}

const NOTHING: Holding = { inSetup: [], inMessage: false, results: 0, lastResultWithText: 0 };

interface SearchedStep {
  context: Context;
  reply: Reply | undefined;
  replyBlocks: ContextBlock[];
}

export interface Presence {
  /** The blocks with the text that the model saw. An item has the path of the reference to it. */
  holders: ContextBlock[];
  /** Whether the model saw the text in what the provider holds of an earlier step. */
  isInherited: boolean;
}

/** A deferred tool is shown once a search has found it. Its name is then in the search's result, or in a call. */
function isLoaded({ name = "" }: ContextBlock, blocks: ContextBlock[]): boolean {
  const reference = `"tool_name":${JSON.stringify(name)}`;
  return blocks.some((block) => !block.isDeferred && (block.name === name || block.text.includes(reference)));
}

export class EffectiveInput {
  readonly #hasText: (block: ContextBlock) => boolean;
  readonly #reader: StepReader;
  readonly #summaries: StepSummary[];
  /** By an item's id, the id of the step that replied with it. */
  readonly #stepOfItem = new Map<string | undefined, string>();
  /** By an item's id, those of its blocks that have the text. */
  readonly #itemHolders = new Map<string, ContextBlock[]>();
  /** By a step's index. */
  readonly #holdings = new Map<number | undefined, Holding>();

  constructor(hasText: (block: ContextBlock) => boolean, reader: StepReader, summaries: StepSummary[]) {
    this.#hasText = hasText;
    this.#reader = reader;
    this.#summaries = summaries;
    for (const { id, heldItems = [] } of summaries)
      for (const { itemId } of heldItems) this.#stepOfItem.set(itemId, id);
  }

  /** Whether the step at `index` has been added, so that it is known what the provider holds of it. */
  knows(index: number | undefined): boolean {
    return this.#holdings.has(index);
  }

  /** Steps are given in order. */
  async add(index: number, { context, reply, replyBlocks }: SearchedStep): Promise<Presence> {
    const summary = this.#summaries[index]!;
    const earlier = (extendsHeldHistory(summary) && this.#holdings.get(summary.parent)) || NOTHING;
    const inheritedSetup = earlier.inSetup.filter((part) => inheritsSetup(context, part));
    const isInOldResult = earlier.lastResultWithText > (reply?.cleared?.toolResults ?? 0);
    const isInherited = inheritedSetup.length > 0 || earlier.inMessage || isInOldResult;

    const holders = await this.#holdersIn(withoutCleared(context, reply?.cleared), replyBlocks);
    const results = this.#clearableIn(context, summary);
    const lastWithText = results.findLastIndex(this.#hasText) + 1;
    const inSetup = [...new Set([...inheritedSetup, ...holders.flatMap((block) => setupPartOf(block) ?? [])])];
    const inReply = replyBlocks.some(this.#hasText);
    const isInOwnMessage = holders.some((block) => !setupPartOf(block) && !results.includes(block));
    const holding: Holding = {
      inSetup,
      inMessage: earlier.inMessage || isInOwnMessage || inReply,
      results: earlier.results + results.length,
      lastResultWithText: lastWithText > 0 ? earlier.results + lastWithText : earlier.lastResultWithText,
    };
    // A summary in the reply takes the place of all the history before it.
    const isCompacted = replyBlocks.some((block) => block.isCompaction);
    this.#holdings.set(index, isCompacted ? { ...NOTHING, inSetup, inMessage: inReply } : holding);
    return { holders, isInherited };
  }

  /** A result whose call the provider holds has no name in the request. The parent's summary has it. */
  #clearableIn(context: Context, summary: StepSummary): ContextBlock[] {
    const { callIds = [], called = [] } = this.#summaries[summary.parent ?? -1] ?? {};
    const isSpared = ({ callId = "" }: ContextBlock): boolean =>
      context.sparedTools?.includes(called[callIds.indexOf(callId)] ?? "") === true;
    return clearableResults(context).filter((block) => !block.isUnseen && !isSpared(block));
  }

  async #holdersIn(blocks: ContextBlock[], replyBlocks: ContextBlock[]): Promise<ContextBlock[]> {
    const holders: ContextBlock[] = [];
    for (const block of blocks.filter(({ isUnseen }) => !isUnseen)) {
      const { refersTo, path, message } = block;
      if (refersTo !== undefined) {
        for (const item of await this.#holdersInItem(refersTo)) holders.push({ ...item, path, message });
      } else if (this.#hasText(block) && (!block.isDeferred || isLoaded(block, [...blocks, ...replyBlocks]))) {
        holders.push(block);
      }
    }
    return holders;
  }

  async #holdersInItem(id: string): Promise<ContextBlock[]> {
    let holders = this.#itemHolders.get(id);
    if (!holders) {
      const stepId = this.#stepOfItem.get(id);
      const reply = stepId === undefined ? [] : await this.#reader.replyById(stepId);
      holders = reply.filter((block) => block.itemId === id && this.#hasText(block));
      this.#itemHolders.set(id, holders);
    }
    return holders;
  }
}

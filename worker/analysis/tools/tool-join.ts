// Joins what tools returned to the blocks in which it reached the model. The user marks nothing.
// late/untimed-calls.ts says what one more record can change here, and has to follow any change of the rules.
import { withRoundedIntegers } from "../../formats/big-integers.ts";
import { asText, parseJson } from "../../formats/json.ts";
import type { ContextBlock } from "../context/context.ts";
import { Comparable, compareResult, isWhole, leavesOf, type Verdict } from "./result-match.ts";

/** How far a tool's clock may run ahead of the clock of the step that carries its result. */
export const CLOCK_SKEW_MS = 60_000;

export interface ToolRecord {
  id: string;
  name: string;
  callId: string | undefined;
  agent: string | undefined;
  args: unknown;
  startedAt: number | undefined;
  endedAt: number | undefined;
  /** Undefined if the tool threw, or its result was not recorded. */
  result: Comparable | undefined;
  error: string | undefined;
  redacted: boolean;
  /** `due`: it ran since the parent step. `early`: before that. `late`: after this step began, by its own clock. */
  timing: "due" | "early" | "late" | "untimed";
  /** Whether an earlier step carried its result. */
  delivered: boolean;
}

export interface Join {
  record: ToolRecord;
  block: number;
  /** Undefined if there is nothing to compare, or an earlier step has been judged on it. */
  verdict: Verdict | undefined;
  /** Whether the block holds the result of another call. */
  swapped?: boolean;
}

/** Big integers are rounded, because a tool in JavaScript is given the model's arguments that way. */
const argumentValues = (args: unknown): Set<string> =>
  new Set(
    leavesOf(withRoundedIntegers(typeof args === "string" ? (parseJson(args) ?? args) : args))
      .filter((leaf) => leaf != null)
      .map(asText),
  );

/** By value, since a tool may take the model's arguments by position, or with defaults added. */
export function sameArguments(
  record: Pick<ToolRecord, "args">,
  call: ContextBlock | undefined,
): "equal" | "subset" | undefined {
  if (record.args == null || !call) return "subset";
  const [given, asked] = [argumentValues(record.args), argumentValues(call.text)];
  if (given.isSubsetOf(asked)) return given.size === asked.size ? "equal" : "subset";
  return asked.isSubsetOf(given) ? "subset" : undefined;
}

/** How many unrelated records a block is compared with, in search of content that gives it away. */
const MAX_GUESSES = 16;
/** What an agent says for an empty result, such as "OK", may be what another tool really returned. */
const STOCK_PHRASE_LENGTH = 32;

class Joiner {
  readonly joins: Join[] = [];
  readonly #blocks: ContextBlock[];
  readonly #records: ToolRecord[];
  readonly #free: Set<ToolRecord>;
  readonly #shown = new Map<number, Comparable>();
  /** Whether the records name calls by the request's ids. They do not where a program renames ids, or records its own. */
  readonly #sharesIds: boolean;

  constructor(blocks: ContextBlock[], records: ToolRecord[]) {
    this.#blocks = blocks;
    this.#records = records;
    const callIds = new Set(blocks.map((block) => block.callId));
    this.#sharesIds = records.some(({ callId }) => Boolean(callId) && callIds.has(callId));
    const rank = (record: ToolRecord): number => ["due", "untimed", "early", "late"].indexOf(record.timing);
    this.#free = new Set(records.filter((record) => !record.delivered).sort((a, b) => rank(a) - rank(b)));
  }

  /** Joins a result block to a record that it holds whole. */
  joinWhole(block: number): boolean {
    const own = this.#ownRecords(block);
    const record = (own.length > 0 ? own : this.#guesses(block)).find((each) => this.#holds(block, each));
    return record !== undefined && this.#join({ record, block, verdict: { kind: "same" } });
  }

  /** Joins a result block that holds no record whole to the record that it should have held. */
  joinFault(block: number): boolean {
    const judge = (record: ToolRecord): Join => ({
      record,
      block,
      verdict: record.result && compareResult(record.result, this.#text(block)),
    });
    const own = this.#ownRecords(block).slice(0, MAX_GUESSES).map(judge);
    const join =
      own.find(({ verdict }) => verdict?.kind === "not_compared") ??
      own.find(({ verdict }) => verdict?.kind === "cut") ??
      // A tool that threw and was run again has two records, and the model was given the later.
      own.find(({ verdict }) => verdict) ??
      own[0] ??
      this.#guesses(block).map(judge).find(isSureCut);
    if (!join) return false;
    // An agent that reports its own failure to the model has not altered a result.
    if (this.#blocks[block]!.isError && join.verdict?.kind === "different")
      return this.#join({ ...join, verdict: undefined });
    const swapped = join.verdict !== undefined && !isSureCut(join) && this.#holdsAnother(block, join);
    return this.#join(swapped ? { ...join, verdict: { kind: "different" }, swapped } : join);
  }

  /** Joins a result that enters the context again, or whose tool's clock runs ahead. */
  joinAgain(block: number): void {
    const { name } = this.#blocks[block]!;
    const record = this.#records.findLast(
      (each) => each.name === name && !this.#isOfAnotherCall(block, each) && this.#holds(block, each),
    );
    if (record) this.#join({ record, block, verdict: { kind: "same" } });
  }

  /** Looks for the results that are left in new messages, where agents without tool calls put them. */
  joinMessages(messages: number[], agent: string | undefined, isUsuallyInMessage: (tool: string) => boolean): void {
    const left = [...this.#free].filter(
      (record) =>
        record.timing !== "late" &&
        record.result?.saysNothing === false &&
        (record.timing !== "early" || isUsuallyInMessage(record.name)),
    );
    const usedBlocks = new Set<number>();
    for (const record of left.slice(0, 4 * MAX_GUESSES)) {
      const tries = messages.map((block) => ({
        record,
        block,
        verdict: compareResult(record.result!, this.#text(block)),
      }));
      const join =
        tries.find(({ block }) => this.#holds(block, record)) ??
        tries.find((each) => isSureCut(each) && !usedBlocks.has(each.block));
      if (join && this.#join(join)) usedBlocks.add(join.block);
    }

    // One run of a tool whose results always come back as the next message, and one new message, belong together.
    const due = this.#records.filter(
      (record) => record.timing === "due" && !record.delivered && (record.agent ?? agent) === agent,
    );
    const [record, block] = [due[0], messages[0]];
    if (due.length !== 1 || messages.length !== 1 || !record?.result || block === undefined || this.joins.length > 0)
      return;
    if (!isUsuallyInMessage(record.name) || this.#blocks[block - 1]?.role !== "assistant") return;
    const verdict = compareResult(record.result, this.#text(block));
    // A short result in a long template is whole, though too short to be recognised by itself.
    const isInside = this.#text(block).squashed.includes(record.result.squashed);
    this.#join({ record, block, verdict: isInside ? { kind: "same" } : verdict });
  }

  #join(join: Join): true {
    this.#free.delete(join.record);
    this.joins.push(join);
    return true;
  }

  #text(block: number): Comparable {
    if (!this.#shown.has(block)) this.#shown.set(block, new Comparable(this.#blocks[block]!.text));
    return this.#shown.get(block)!;
  }

  #holds(block: number, { result }: ToolRecord): boolean {
    return result !== undefined && isWhole(result, this.#text(block));
  }

  /** Whether the ids say that the record is not this block's, however alike the two are. */
  #isOfAnotherCall(block: number, record: ToolRecord): boolean {
    const { callId } = this.#blocks[block]!;
    return this.#sharesIds && Boolean(callId) && Boolean(record.callId) && record.callId !== callId;
  }

  /** The free records that the ids do not rule out. */
  #candidates(block: number): ToolRecord[] {
    return [...this.#free].filter((record) => !this.#isOfAnotherCall(block, record));
  }

  /** The free records that are this block's by call id. Name and arguments decide where ids are missing or reused. */
  #ownRecords(block: number): ToolRecord[] {
    const { callId, name, call } = this.#blocks[block]!;
    const candidates = this.#candidates(block);
    const named = candidates.filter((record) => record.name === name && record.timing !== "late");
    const argued = Map.groupBy(named, (record) => sameArguments(record, this.#blocks[call ?? -1]));
    // A late record with this id may be of the next call, if the program uses one id again and again.
    const byId = candidates.filter(
      (record) => callId && record.callId === callId && (record.timing !== "late" || named.length === 0),
    );
    const byArguments = argued.get("equal") ?? argued.get("subset") ?? [];
    const both = byId.filter((record) => byArguments.includes(record));
    return [both, byId, byArguments].find((records) => records.length > 0) ?? [];
  }

  #guesses(block: number): ToolRecord[] {
    const { name } = this.#blocks[block]!;
    return this.#candidates(block)
      .filter((record) => record.timing !== "late" && (record.name === name || record.timing === "due"))
      .sort((a, b) => Number(b.name === name) - Number(a.name === name))
      .slice(0, MAX_GUESSES);
  }

  #holdsAnother(block: number, { record, verdict }: Join): boolean {
    const shown = this.#text(block);
    // A reworded or elided result can equal the words put in for another.
    const isOwn = verdict?.kind === "not_compared" && !record.result?.saysNothing;
    if (isOwn || shown.saysNothing || (verdict?.kind === "cut" && verdict.cut.strategy === "placeholder")) return false;
    if (verdict?.kind === "not_compared" && shown.squashed.length < STOCK_PHRASE_LENGTH) return false;
    return this.#records.some(
      (other) => other !== record && other.timing !== "late" && other.result?.squashed === shown.squashed,
    );
  }
}

const isSureCut = ({ verdict }: Join): boolean => verdict?.kind === "cut" && verdict.sure;

/** Only the newest results of a step are joined: this many for each record. */
export const RESULTS_PER_RECORD = 2;

/** `entering` are the blocks that the parent step did not have. */
export function joinTools(
  blocks: ContextBlock[],
  entering: number[],
  records: ToolRecord[],
  agent: string | undefined,
  isUsuallyInMessage: (tool: string) => boolean,
): Join[] {
  if (records.length === 0) return [];
  const joiner = new Joiner(blocks, records);
  // The newest result has first claim: an old one can enter again, with the same call.
  const results = entering
    .filter((at) => blocks[at]!.kind === "tool_result")
    .slice(-RESULTS_PER_RECORD * records.length)
    .reverse();
  const unjoined = results.filter((block) => !joiner.joinWhole(block)).filter((block) => !joiner.joinFault(block));
  for (const block of unjoined) joiner.joinAgain(block);
  const messages = entering.filter((at) => blocks[at]!.kind === "text" && blocks[at]!.role !== "assistant");
  joiner.joinMessages(messages.slice(-8), agent, isUsuallyInMessage);
  return joiner.joins.sort((a, b) => a.block - b.block);
}

/** Longer than most secrets. */
const REDACTED_LENGTH = 200;
/** A rule that runs on in JSON text can swallow the rest of it. */
const ENDS_IN_MASK = /(\*\*\*|[[<](?!TRUNC)[A-Z_\d ]+[\]>])\W*$/;

/** A hook can treat a result and its copy in a request differently, so only a large, plain cut is believed. */
export function despiteRedaction(join: Join, block: ContextBlock): Join {
  const { verdict, record } = join;
  if (!verdict || verdict.kind === "same") return join;
  const lost = verdict.kind === "cut" && verdict.sure ? (record.result?.squashed.length ?? 0) - verdict.cut.kept : 0;
  const isMasked = (!record.redacted && /redact/i.test(block.text)) || ENDS_IN_MASK.test(block.text.slice(-40));
  return lost > REDACTED_LENGTH && !isMasked ? join : { ...join, verdict: { kind: "not_compared" }, swapped: false };
}

const SAYS_RUNNING = /\b(in.progress|running|pending|started|queued|background)\b/i;

/** A tool that had not ended when the step began has no result yet, and the model is rightly told that it runs. */
export function despiteRunning(join: Join, block: ContextBlock, at: number): Join {
  const isRunning = (join.record.endedAt ?? at) > at && SAYS_RUNNING.test(block.text);
  const isFault = join.verdict?.kind === "different" || (join.verdict?.kind === "cut" && !join.verdict.sure);
  return isRunning && isFault ? { ...join, verdict: { kind: "not_compared" }, swapped: false } : join;
}

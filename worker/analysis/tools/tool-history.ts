// A trace's tool calls in order, for a snapshot. It joins what the model asked for to what was recorded of the tools' runs.
import type { SnapshotCall, SnapshotError } from "../../../sdk/src/core/snapshot/types.ts";
import { canonicalJson, parseJson } from "../../formats/json.ts";
import type { ContextBlock } from "../context/context.ts";
import type { StepSummary } from "../summary/step-summary.ts";
import { decodeJsonText } from "./result-match.ts";
import { CLOCK_SKEW_MS, sameArguments } from "./tool-join.ts";

export interface RecordedRun {
  name: string;
  callId: string | undefined;
  args: unknown;
  result: unknown;
  error: string | undefined;
  /** Undefined if the sender gave none. */
  startedAt: number | undefined;
  endedAt: number | undefined;
}

interface Entry {
  call: SnapshotCall;
  at: number;
  step: number;
  /** The block in which the model asked for it. A run that no reply asked for has none. */
  asked?: ContextBlock;
}

/** How far the search for a call goes, so that the work does not grow with the square of a run. */
const MAX_IDENTICAL_CALLS = 16;
const MAX_CALLS_BY_ID = 256;
const MAX_EARLIER_CALLS = 64;
const MAX_LATER_CALLS = 8;

/** The SDK writes an error as its name, a colon and its message. */
export function errorOf(text: string): SnapshotError {
  const [, name = "Error", message = text] = /^(\w*(?:Error|Exception)): (.*)$/s.exec(text) ?? [];
  return { name, message };
}

/** Gives things that overlap in time the same number. They must be given in the order in which they began. */
class ParallelGroups {
  #group: number;
  #busyUntil = -Infinity;

  constructor(after: number) {
    this.#group = after;
  }

  groupOf(startedAt: number, endedAt: number): number {
    if (startedAt >= this.#busyUntil) this.#group++;
    this.#busyUntil = Math.max(this.#busyUntil, endedAt);
    return this.#group;
  }
}

/**
 * The call that a run answers, of the `calls` to its tool that have no run yet. `retried` is the call whose last run
 * threw with the same arguments: a run that follows it with no new call from the model is its retry.
 */
function callOf(run: RecordedRun, calls: Entry[], retried: Entry | undefined): Entry | undefined {
  const { startedAt = Infinity } = run;
  const earlier = calls.filter(({ at }) => at <= startedAt);
  const latestStep = earlier.filter(({ step }) => step === earlier.at(-1)?.step);
  const likeliest =
    run.startedAt === undefined ? earlier : [...latestStep, ...earlier.slice(-MAX_EARLIER_CALLS).reverse()];
  // The tool's clock may be behind, so that its run seems to come before its call.
  const later = calls
    .slice(earlier.length, earlier.length + MAX_LATER_CALLS)
    .filter(({ at }) => at <= startedAt + CLOCK_SKEW_MS);

  const hasId = ({ asked }: Entry): boolean => run.callId !== undefined && asked?.callId === run.callId;
  const hasEqualArguments = ({ asked }: Entry): boolean => sameArguments(run, asked) === "equal";
  const hasSimilarArguments = ({ asked }: Entry): boolean => sameArguments(run, asked) !== undefined;
  return (
    likeliest.find(hasId) ??
    later.find(hasId) ??
    likeliest.find(hasEqualArguments) ??
    retried ??
    likeliest.find(hasSimilarArguments) ??
    later.find(hasEqualArguments)
  );
}

const outcomeOf = ({ result, error }: RecordedRun): Pick<SnapshotCall, "result" | "error"> =>
  error === undefined ? { result, error: undefined } : { result: undefined, error: errorOf(error) };

export class ToolHistory {
  readonly #entries: Entry[] = [];
  /** The latest calls, by their block's key, which is the same for the same name and arguments. */
  readonly #byKey = new Map<string, Entry[]>();
  readonly #stepGroups = new ParallelGroups(0);
  #currentGroup = 0;

  /** Call this for every step, in order. The calls of steps that overlap in time are parallel. */
  noteTime({ at, endedAt = at }: StepSummary): void {
    this.#currentGroup = this.#stepGroups.groupOf(at, endedAt);
  }

  /** `blocks` are a step's request, and `reply` its response. */
  addStep(step: number, { at, results = [] }: StepSummary, blocks: ContextBlock[], reply: ContextBlock[]): void {
    for (const index of results) this.#addResult(blocks[index]!, blocks);
    for (const asked of reply.filter((block) => block.kind === "tool_call")) {
      const args = parseJson(asked.text || "{}") ?? asked.text;
      const entry = { call: { name: asked.name || "(unnamed)", args, group: this.#currentGroup }, at, step, asked };
      this.#entries.push(entry);
      this.#byKey.set(asked.key, [...(this.#byKey.get(asked.key) ?? []), entry].slice(-MAX_IDENTICAL_CALLS));
    }
  }

  /** What a tool really returned replaces what the model was given. A run that no reply asked for is a call too. */
  finish(runs: RecordedRun[], summaries: StepSummary[]): { calls: SnapshotCall[]; steps: number[] } {
    const withoutRun = Map.groupBy(this.#entries, ({ call }) => call.name);
    const failedCalls = new Map<string, Entry>();
    // These numbers come after any that a step's calls can have.
    const runGroups = new ParallelGroups(summaries.length);
    for (const run of runs) {
      const signature = canonicalJson([run.name, run.args]);
      const calls = withoutRun.get(run.name) ?? [];
      const entry = callOf(run, calls, failedCalls.get(signature));
      failedCalls.delete(signature);
      if (!entry) {
        this.#addUnaskedRun(run, summaries, runGroups);
        continue;
      }
      withoutRun.set(
        run.name,
        calls.filter((each) => each !== entry),
      );
      if (run.error !== undefined) failedCalls.set(signature, entry);
      if (run.error !== undefined || run.result !== undefined) Object.assign(entry.call, outcomeOf(run));
    }
    // Two runs without a time are both at Infinity, and their difference is NaN.
    const entries = this.#entries.toSorted((a, b) => a.at - b.at || 0);
    return { calls: entries.map(({ call }) => call), steps: entries.map(({ step }) => step) };
  }

  #addResult(result: ContextBlock, blocks: ContextBlock[]): void {
    const asked = blocks[result.call ?? -1];
    const candidates = this.#byKey.get(asked?.key ?? "") ?? this.#entries.slice(-MAX_CALLS_BY_ID);
    const open = candidates.filter(({ call }) => call.result === undefined && !call.error);
    // Some agents rename call ids, and then the first open call with the same name and arguments is taken.
    const entry = open.findLast((each) => each.asked?.callId === result.callId) ?? (asked && open[0]);
    if (!entry) return;
    if (result.isError) entry.call.error = errorOf(result.text);
    else entry.call.result = decodeJsonText(result.text);
  }

  #addUnaskedRun(run: RecordedRun, summaries: StepSummary[], groups: ParallelGroups): void {
    const { startedAt = Infinity, endedAt = startedAt } = run;
    const lastStepBefore = summaries.findLastIndex(({ at }) => at <= startedAt);
    const call = { name: run.name, args: run.args, ...outcomeOf(run), group: groups.groupOf(startedAt, endedAt) };
    this.#entries.push({ call, at: startedAt, step: Math.max(0, lastStepBefore) });
  }
}

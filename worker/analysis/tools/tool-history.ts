// A trace's tool calls in order, from what the model asked for and what was recorded of the tools' runs.
import type { SnapshotCall, SnapshotError } from "../../../sdk/src/core/snapshot/types.ts";
import { canonicalJson, parseJson } from "../../formats/json.ts";
import type { ContextBlock } from "../context/context.ts";
import type { StepSummary } from "../summary/step-summary.ts";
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
  /** The block in which the model asked for it. */
  asked?: ContextBlock;
}

/** The SDK writes an error as its name, a colon and its message. */
export function errorOf(text: string): SnapshotError {
  const [, name = "Error", message = text] = /^(\w*(?:Error|Exception)): (.*)$/s.exec(text) ?? [];
  return { name, message };
}

export class ToolHistory {
  readonly #entries: Entry[] = [];
  /** Calls whose result has not been seen, by their block's key. */
  readonly #waiting = new Map<string, Entry[]>();

  #group = 0;
  #busyUntil = -Infinity;

  /** For every step, in order. The calls of steps that overlap in time are parallel. */
  noteTime({ at, endedAt = at }: StepSummary): void {
    if (at >= this.#busyUntil) this.#group++;
    this.#busyUntil = Math.max(this.#busyUntil, endedAt);
  }

  /** `blocks` are a step's request, and `reply` its response. */
  addStep(step: number, { at, results = [] }: StepSummary, blocks: ContextBlock[], reply: ContextBlock[]): void {
    for (const result of results.map((index) => blocks[index]!)) {
      const all = this.#waiting.get(blocks[result.call ?? -1]?.key ?? "") ?? this.#entries.slice(-256);
      const isOpen = ({ call }: Entry): boolean => call.result === undefined && !call.error;
      const entry =
        all.findLast((each) => isOpen(each) && each.asked?.callId === result.callId) ??
        (result.call === undefined ? undefined : all.find(isOpen));
      if (entry && result.isError) entry.call.error = errorOf(result.text);
      else if (entry)
        entry.call.result = /^\s*[[{]/.test(result.text) ? (parseJson(result.text) ?? result.text) : result.text;
    }
    for (const asked of reply.filter((block) => block.kind === "tool_call")) {
      const call = {
        name: asked.name || "(unnamed)",
        args: parseJson(asked.text || "{}") ?? asked.text,
        group: this.#group,
      };
      const entry = { call, at, step, asked };
      this.#entries.push(entry);
      this.#waiting.set(asked.key, [...(this.#waiting.get(asked.key) ?? []).slice(-15), entry]);
    }
  }

  /** What a tool really returned replaces what the model was given. A run that no reply asked for is a call too. */
  finish(runs: RecordedRun[], summaries: StepSummary[]): { calls: SnapshotCall[]; steps: number[] } {
    const free = Map.groupBy(this.#entries, ({ call }) => call.name);
    const failed = new Map<string, Entry>();
    let [group, busyUntil] = [summaries.length, -Infinity];
    for (const run of runs) {
      const { startedAt = Infinity, endedAt = startedAt } = run;
      const earlier = (free.get(run.name) ?? []).filter(({ at }) => at <= startedAt);
      const near =
        run.startedAt === undefined
          ? earlier
          : earlier.filter(({ step }) => step === earlier.at(-1)!.step).concat(earlier.slice(-64).reverse());
      const isNamed = ({ asked }: Entry): boolean => run.callId !== undefined && asked?.callId === run.callId;
      const isAsked = ({ asked }: Entry): boolean => sameArguments(run, asked) === "equal";
      // The tool's clock may be behind.
      const ahead = (free.get(run.name) ?? [])
        .slice(earlier.length, earlier.length + 8)
        .filter(({ at }) => at <= startedAt + CLOCK_SKEW_MS);
      const signature = canonicalJson([run.name, run.args]);
      const entry =
        near.find(isNamed) ??
        ahead.find(isNamed) ??
        near.find(isAsked) ??
        failed.get(signature) ??
        near.find(({ asked }) => sameArguments(run, asked)) ??
        ahead.find(isAsked);
      failed.delete(signature);
      // A run that follows its own failure, with no new call from the model, is a retry.
      if (entry && run.error !== undefined) failed.set(signature, entry);
      const outcome =
        run.error === undefined
          ? { result: run.result, error: undefined }
          : { result: undefined, error: errorOf(run.error) };
      if (entry) {
        free.set(
          run.name,
          free.get(run.name)!.filter((each) => each !== entry),
        );
        if (outcome.error ?? outcome.result !== undefined) Object.assign(entry.call, outcome);
        continue;
      }
      if (startedAt >= busyUntil) group++;
      busyUntil = Math.max(busyUntil, endedAt);
      const step = Math.max(
        0,
        summaries.findLastIndex(({ at }) => at <= startedAt),
      );
      this.#entries.push({ call: { name: run.name, args: run.args, ...outcome, group }, at: startedAt, step });
    }
    const entries = this.#entries.toSorted((a, b) => a.at - b.at || 0);
    return { calls: entries.map(({ call }) => call), steps: entries.map(({ step }) => step) };
  }
}

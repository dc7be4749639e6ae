// Tells from a trace's stored content alone that a search has nothing to say of it. That holds for most traces of a project,
// which are then not analysed.
import { extendsHeldHistory } from "../../analysis/lineage/relation.ts";
import type { StepSummary } from "../../analysis/summary/step-summary.ts";
import type { TextSearch } from "../../analysis/text/text-search.ts";
import { asText } from "../../formats/json.ts";
import { parseRequest } from "../../formats/parse.ts";
import type { Block } from "../../formats/types.ts";
import type { WorkBudget } from "../../jobs/work-budget.ts";
import { LIMITS } from "../../limits.ts";
import { isAnalysed, readAnalysis } from "../../reading/read-analysis.ts";
import { StepReader } from "../../reading/step-reader.ts";
import { walkSteps } from "../../reading/walk-steps.ts";
import type { ToolCallHeader } from "../../store/entries.ts";
import { eventsOf } from "../../store/events.ts";
import type { StepRow } from "../../store/steps.ts";
import type { Store } from "../../store/store.ts";
import type { TraceRow } from "../../store/traces.ts";
import { errorTextOf } from "./error-text.ts";

/** One call could not read through a larger trace, and only the full search can stop in the middle of one. */
const LARGEST_TRACE_BYTES = 100 * 2 ** 20;
/** What reading a step costs beside its bytes, in the units of the work budget. */
const STEP_WORK = 4000;
/** A short trace has been fetched whole by its first step, so giving it up would save nothing. */
const STEPS_ALWAYS_READ = 16;

/** A smaller request is parsed sooner than storage says whether it need be. */
const SMALL_REQUEST_BYTES = 16_000;

/** Whether a step's request was read, and names no input but that of an earlier step. */
const hasWholeInput = (step: StepSummary): boolean =>
  step.unparsed === undefined && (!step.hasHeldContext || (extendsHeldHistory(step) && step.parent !== undefined));

/** Reads through one trace. Each method says whether a part of it is known to lack the text. */
class ContentCheck {
  readonly reader: StepReader;
  readonly #store: Store;
  readonly #trace: TraceRow;
  readonly #needle: TextSearch;
  #isWhole: boolean | undefined;

  constructor(store: Store, trace: TraceRow, needle: TextSearch) {
    this.reader = new StepReader(store, trace);
    this.#store = store;
    this.#trace = trace;
    this.#needle = needle;
  }

  /** A step with input that is not stored may hold the text there, and it takes the full search to say so. */
  async requestLacks(step: StepRow): Promise<boolean> {
    if (step.depth === null || (step.size ?? 0) > LIMITS.analysedBytes) return false;
    this.#store.memory.need("parsedRequest", step.size ?? 0);
    const bytes = await this.reader.content.request(step);
    const bytesLack = bytes.length > SMALL_REQUEST_BYTES && !this.#needle.mayBeInJson(new TextDecoder().decode(bytes));
    if (bytesLack && (await this.#isKnownWhole())) return true;

    const { url, partial } = await this.reader.content.requestHeader(step);
    const request = parseRequest(bytes, url);
    if (partial || "reason" in request || !this.#blocksLack(request.blocks)) return false;
    return request.held.length === 0 || this.#isKnownWhole();
  }

  /** A response is always parsed, because a stream splits words between its events. */
  async responseLacks(step: StepRow): Promise<boolean> {
    const response = await this.reader.response(step);
    return this.#blocksLack(response.reply?.blocks ?? []) && !this.#needle.span(errorTextOf(response));
  }

  async toolResultsLack(): Promise<boolean> {
    for (const row of await eventsOf(this.#store, this.#trace, "tool_call")) {
      const { header: call } = await this.reader.content.packs.read<ToolCallHeader>(row);
      if (this.#needle.span(asText(call.error ?? call.result_as_returned))) return false;
    }
    return true;
  }

  #blocksLack(blocks: Block[]): boolean {
    return blocks.every(({ text }) => !this.#needle.span(text));
  }

  /** Whether a stored analysis says that the trace has all the input of each step. */
  async #isKnownWhole(): Promise<boolean> {
    if (this.#isWhole === undefined && isAnalysed(this.#store, this.#trace)) {
      const { trace, summaries } = await readAnalysis(this.#store, this.#trace);
      this.#isWhole = isAnalysed(this.#store, trace) && summaries.every(hasWholeInput);
    }
    return this.#isWhole ?? false;
  }
}

/** True if the trace has all of its input and the text is nowhere in it. False also if the budget ran out first. */
export async function isRuledOut(
  store: Store,
  trace: TraceRow,
  needle: TextSearch,
  budget: WorkBudget,
): Promise<boolean> {
  if (trace.request_bytes > LARGEST_TRACE_BYTES) return false;
  const check = new ContentCheck(store, trace, needle);
  let steps = 0;
  for await (const step of walkSteps(store, trace, check.reader, 0)) {
    if (steps >= STEPS_ALWAYS_READ && budget.isSpent(store)) return false;
    budget.spend(STEP_WORK + (step.size ?? 0));
    const lacksText = (await check.requestLacks(step)) && (await check.responseLacks(step));
    if (!lacksText) return false;
    steps++;
  }
  return steps >= trace.step_count && (await check.toolResultsLack());
}

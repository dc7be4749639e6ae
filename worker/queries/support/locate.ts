// Finds the trace and the steps that a call names, and remembers them for its cursor.
import { ServiceError } from "../../errors.ts";
import { type Analysis, currentAnalysis } from "../../jobs/update-analysis.ts";
import { argument, nextStep, phrase, tool, withNextStep, type Words } from "../../phrase.ts";
import { listTraces } from "../../store/listing.ts";
import { relist } from "../../store/relisting.ts";
import { type NumberedStep, stepById, stepsFrom } from "../../store/steps.ts";
import { findTrace, type TraceRow } from "../../store/traces.ts";
import { quote } from "../../text.ts";
import { isValidId } from "../../validation.ts";
import { type Cursor, readCursor, type Resolved } from "../paging/cursor.ts";
import { Pager } from "../paging/pager.ts";
import { LIST_START } from "./period.ts";
import { capOf, type QueryContext } from "./query-context.ts";

const INDEX_AS_TEXT = /^\s*-?\d{1,5}\s*$/;

export class Locator {
  readonly #context: QueryContext;
  readonly #cap: number;
  readonly #cursor: Cursor | undefined;
  readonly #resolved: Resolved = { steps: [] };
  /** The storage prefixes of the traces, and the ids of the steps, that have been found. */
  readonly #found: string[] = [];

  constructor(context: QueryContext, { cursor, max_bytes }: { cursor?: string; max_bytes?: number } = {}) {
    this.#context = context;
    this.#cap = capOf(context, max_bytes);
    this.#cursor = readCursor(cursor);
  }

  async trace(traceId: string): Promise<TraceRow> {
    const { store, located } = this.#context;
    const id = traceId === "latest" ? (this.#cursor?.traceId ?? (await this.#latestId())) : traceId;
    const trace = isValidId(id) ? await findTrace(store, id) : undefined;
    if (!trace) {
      const advice = phrase`${tool("list_traces")} gives the ids, or use "latest".`;
      throw new ServiceError("not_found", withNextStep(`There is no trace ${quote(id)} in this project.`, advice));
    }
    if (traceId === "latest") this.#resolved.traceId = id;
    this.#found.push(trace.prefix);
    if (located && !located.has(trace.prefix)) located.set(trace.prefix, trace);
    return trace;
  }

  /** A trace's analysis, brought up to date. */
  async analysis(traceId: string): Promise<Analysis> {
    return currentAnalysis(this.#context.store, await this.trace(traceId), this.#context.budget);
  }

  /** `index` may be a step's id too, or "latest". `argumentName` is its name in errors. */
  async step(
    trace: TraceRow,
    index: number | string | undefined,
    id: string | undefined,
    argumentName = "step_index",
  ): Promise<NumberedStep> {
    const given = id ?? index;
    if (given === undefined)
      throw new ServiceError("invalid_argument", phrase`${argument(argumentName)} is required. ${stepRange(trace)}`);
    const asked = id === undefined && INDEX_AS_TEXT.test(String(given)) ? Number(given) : given;
    const step = await this.#findStep(trace, this.#meaningOf(asked, trace), typeof given === "string");
    if (!step) {
      const name = typeof asked === "string" ? quote(asked) : asked;
      throw new ServiceError("not_found", phrase`There is no step ${name}. ${stepRange(trace)}`);
    }
    this.#resolved.steps.push({ index: typeof asked === "number" ? asked : step.index, id: step.step_id });
    this.#found.push(step.step_id);
    return step;
  }

  /** A pager whose cursors are good only for what was located, and for `scope`. */
  pager(...scope: unknown[]): Pager {
    return new Pager({
      cap: this.#cap,
      cursor: this.#cursor,
      resolved: this.#resolved,
      scope: [...scope, ...this.#found],
    });
  }

  /** On a later page, an index or "latest" means the step that it meant on the first. */
  #meaningOf(asked: number | string, trace: TraceRow): number | string {
    const onFirstPage = this.#cursor?.steps[this.#resolved.steps.length];
    if (onFirstPage && (asked === "latest" || asked === onFirstPage.index)) return onFirstPage.id;
    return asked === "latest" ? trace.step_count - 1 : asked;
  }

  async #findStep(trace: TraceRow, wanted: number | string, wasText: boolean): Promise<NumberedStep | undefined> {
    const { store } = this.#context;
    if (typeof wanted === "string") return stepById(store, trace, wanted);
    if (wanted >= 0 && wanted < trace.step_count) return (await stepsFrom(store, trace, wanted, 1))[0];
    // Digits that are no index of this trace can still be a step's id.
    return wasText ? stepById(store, trace, String(wanted)) : undefined;
  }

  async #latestId(): Promise<string> {
    const { store } = this.#context;
    await relist(store);
    const [latest] = await listTraces(store, { labels: [], since: 0, after: LIST_START }, 1);
    if (store.unreachable.size > 0) {
      const down = [...store.unreachable].join(", ");
      throw new ServiceError(
        "unavailable",
        `The latest trace may be in a database that did not answer: ${down}. Name the trace, or try again.`,
      );
    }
    if (!latest)
      throw new ServiceError("not_found", "This project has no traces yet. Run an agent with the SDK first.");
    return latest.trace_id;
  }
}

function stepRange({ step_count: steps }: TraceRow): Words {
  if (steps === 0) return "The trace has no steps yet.";
  const advice = nextStep(phrase`; ${tool("get_trace")} lists them`);
  return phrase`The trace has steps 0 to ${steps - 1}${advice}.`;
}

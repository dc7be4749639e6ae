// Finds the trace and the steps that a call names, and remembers them for its cursor.
import { ServiceError } from "../../errors.ts";
import { listTraces, relist } from "../../store/listing.ts";
import { type NumberedStep, stepById, stepsFrom } from "../../store/steps.ts";
import { findTrace, type TraceRow } from "../../store/traces.ts";
import { quote } from "../../text.ts";
import { isValidId } from "../../validation.ts";
import { type Cursor, type Pins, readCursor } from "../paging/cursor.ts";
import { Pager } from "../paging/pager.ts";
import { capOf, type QueryContext } from "./query-context.ts";
import { argument, nextStep, phrase, tool, withNextStep, type Words } from "../../phrase.ts";

export const LIST_START: [number, number] = [Number.MAX_SAFE_INTEGER, 0];

export class Locator {
  readonly #context: QueryContext;
  readonly #cap: number;
  readonly #cursor: Cursor | undefined;
  readonly #pins: Pins = { traces: [], steps: [] };
  readonly #found: string[] = [];

  constructor(context: QueryContext, { cursor, max_bytes }: { cursor?: string; max_bytes?: number } = {}) {
    this.#context = context;
    this.#cap = capOf(context, max_bytes);
    this.#cursor = readCursor(cursor);
  }

  async trace(traceId: string): Promise<TraceRow> {
    const { store, located } = this.#context;
    const id = traceId === "latest" ? (this.#cursor?.traces[0] ?? (await this.#latestId())) : traceId;
    const trace = isValidId(id) ? await findTrace(store, id) : undefined;
    if (!trace) {
      throw new ServiceError(
        "not_found",
        withNextStep(
          `There is no trace ${quote(id)} in this project.`,
          phrase`${tool("list_traces")} gives the ids, or use "latest".`,
        ),
      );
    }
    if (traceId === "latest") this.#pins.traces = [id];
    this.#found.push(trace.prefix);
    if (!located?.has(trace.prefix)) located?.set(trace.prefix, trace);
    return trace;
  }

  /** `index` may be a step's id too, or "latest". `field` names the argument in errors. */
  async step(
    trace: TraceRow,
    index: number | string | undefined,
    id: string | undefined,
    field = "step_index",
  ): Promise<NumberedStep> {
    const { store } = this.#context;
    const given = id ?? index;
    if (given === undefined)
      throw new ServiceError("invalid_argument", phrase`${argument(field)} is required. ${stepRange(trace)}`);
    const asked = id === undefined && /^\s*-?\d{1,5}\s*$/.test(String(given)) ? Number(given) : given;
    const pin = this.#cursor?.steps[this.#pins.steps.length];
    const wanted =
      pin && (asked === "latest" || asked === pin[0]) ? pin[1] : asked === "latest" ? trace.step_count - 1 : asked;

    let step: NumberedStep | undefined;
    if (typeof wanted === "number" && wanted >= 0 && wanted < trace.step_count)
      [step] = await stepsFrom(store, trace, wanted, 1);
    else if (typeof given === "string" && isValidId(String(wanted)))
      step = await stepById(store, trace, String(wanted));
    else if (typeof wanted === "string") step = await stepById(store, trace, wanted);
    if (!step) {
      throw new ServiceError(
        "not_found",
        phrase`There is no step ${typeof asked === "string" ? quote(asked) : asked}. ${stepRange(trace)}`,
      );
    }
    this.#pins.steps.push([typeof asked === "number" ? asked : step.index, step.step_id]);
    this.#found.push(step.step_id);
    return step;
  }

  /** A pager whose cursors are good only for what was located, and for `scope`. */
  pager(...scope: unknown[]): Pager {
    return new Pager({ cap: this.#cap, cursor: this.#cursor, pins: this.#pins, scope: [...scope, ...this.#found] });
  }

  async #latestId(): Promise<string> {
    const { store } = this.#context;
    await relist(store);
    const [latest] = await listTraces(store, { labels: [], since: 0, after: LIST_START }, 1);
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

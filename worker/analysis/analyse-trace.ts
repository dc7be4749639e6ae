// Analyses the steps of one trace in order. It reads through `TraceSource`, so it runs with or without storage.
import { analyseStep, type StepInput } from "./analyse-step.ts";
import { Tags } from "./context/tags.ts";
import { toolFailures } from "./findings/detectors/tool-failures.ts";
import { type ContextSource, findCacheSource, findParent } from "./lineage/find-parent.ts";
import { History } from "./lineage/history.ts";
import type { StepSummary } from "./summary/step-summary.ts";
import type { TraceSummary } from "./summary/trace-summary.ts";
import type { ModelOverrides } from "./tokens/pricing.ts";
import { type Period, RecordedCalls } from "./tools/recorded-calls.ts";

/** Raise this when a change alters what analysis keeps or says of a stored step. Every trace is then analysed again. */
export const ANALYSIS_VERSION = "2";

/** What a trace holds beside its steps. */
export interface TraceEvents {
  toolCalls: RecordedCalls;
  tags: Tags;
  /** The periods in which the sender lost records. */
  gaps: Period[];
}

export interface TraceSource extends TraceEvents {
  steps: ContextSource;
  /** The project's own prices and context windows. */
  overrides: ModelOverrides;
}

export class TraceAnalyser {
  readonly #source: TraceSource;
  readonly #history: History;

  /** `earlier` are the summaries of the first steps, where an earlier analysis of them still holds. */
  constructor(source: TraceSource, earlier: StepSummary[] = []) {
    this.#source = source;
    this.#history = new History(earlier);
  }

  get summaries(): StepSummary[] {
    return this.#history.summaries;
  }

  /** Analyses the next step. */
  async add(step: StepInput): Promise<StepSummary> {
    const { steps, toolCalls, tags, gaps, overrides } = this.#source;
    const history = this.#history;
    // A partly captured step has blocks to read and search, but what is missing from it was not lost by the agent.
    const context = step.unparsed ? undefined : step.context;
    const parent = context && (await findParent(steps, history, step.agent, context));
    const cacheSource = parent && (await findCacheSource(steps, history, context, parent));
    const period = { from: parent?.summary.at ?? 0, until: step.at };
    const records = context ? await toolCalls.around(context, period, history.deliveredResults) : [];
    const afterGap = gaps.some((gap) => gap.from <= period.until && gap.until >= period.from);

    const surroundings = { history, parent, cacheSource, records, afterGap, tags, overrides };
    const summary = analyseStep({ ...step, context }, surroundings);
    history.add(summary);
    return summary;
  }

  /** What is true of the whole trace. Call it once the last step has been added. */
  async conclude(): Promise<TraceSummary> {
    const { summaries, deliveredResults } = this.#history;
    const lastStep = summaries.at(-1);
    if (!lastStep) return {};
    const { toolCalls } = this.#source;
    const observations = await toolFailures(toolCalls, summaries);
    const undelivered = toolCalls.rows.filter(
      (row) => !row.failed && !deliveredResults.has(row.id) && (row.started_at ?? 0) < lastStep.at,
    );
    return {
      observations: observations.length > 0 ? observations : undefined,
      undeliveredResults: undelivered.length || undefined,
    };
  }
}

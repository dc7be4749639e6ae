// Tools that threw. Whether a retry succeeded shows only later, so this looks at a whole trace.
import { clip } from "../../text.ts";
import { type Observation, SNIPPET_LENGTH } from "../findings/observation.ts";
import type { StepSummary } from "../summary/step-summary.ts";

/** A recorded tool call, without its content. */
export interface ToolRun {
  id: string;
  name: string | null;
  started_at: number | null;
  /** A hash of its arguments. */
  args: string | null;
  failed: 0 | 1;
}

/** One observation for all the failures of a tool that ended alike, and the steps that show them. */
export type Failures = Observation & { steps: number[] };

const MAX_GROUPS = 32;

const ENDINGS = {
  retried: ["info", "A tool threw.", "A retry succeeded."],
  corrected: ["low", "A tool threw. A later call with other arguments succeeded.", undefined],
  failed: ["medium", "A tool threw, and no later call to it succeeded.", undefined],
  fatal: ["high", "A tool threw, and no model call followed.", undefined],
} as const;

/** `runs` are in time order. `errorOf` reads a run's error text. */
export async function toolFailures<Run extends ToolRun>(
  runs: Run[],
  summaries: StepSummary[],
  errorOf: (run: Run) => Promise<string | undefined>,
): Promise<Failures[]> {
  const carriers = new Map(
    summaries.flatMap(({ links = [] }, step) => links.map((link) => [link.record, step] as const)).reverse(),
  );
  const lastSuccess = new Map<string, number>();
  runs.forEach(({ name, args, failed }, order) => {
    if (!failed) lastSuccess.set(`${name}`, order).set(`${name}\0${args}`, order);
  });

  const failures = runs.flatMap((run, order) => {
    if (!run.failed) return [];
    const time = run.started_at;
    const next = carriers.get(run.id) ?? (time === null ? -1 : summaries.findIndex(({ at }) => at >= time));
    const succeeds = (key: string): boolean => (lastSuccess.get(key) ?? -1) > order;
    const ending: keyof typeof ENDINGS = succeeds(`${run.name}\0${run.args}`)
      ? "retried"
      : succeeds(`${run.name}`)
        ? "corrected"
        : next < 0 && time !== null
          ? "fatal"
          : "failed";
    return [{ run, ending, step: next < 0 ? summaries.length - 1 : next }];
  });

  const found: Failures[] = [];
  const groups = Map.groupBy(failures, ({ run, ending }) => `${ending} ${run.name}`);
  for (const group of [...groups.values()]
    .sort((a, b) => Number(a[0]!.ending === "retried") - Number(b[0]!.ending === "retried"))
    .slice(0, MAX_GROUPS)) {
    const { run, ending } = group[0]!;
    const [severity, detail, excuse] = ENDINGS[ending];
    found.push({
      type: "tool_error",
      cause: "tool_failed",
      severity,
      detail,
      excuse,
      byteDelta: 0,
      evidence: {
        tool: run.name ?? undefined,
        tool_call: run.id,
        after: clip((await errorOf(run)) ?? "", 2 * SNIPPET_LENGTH),
      },
      count: group.length,
      steps: [...new Set(group.map(({ step }) => step))].sort((a, b) => a - b),
    });
  }
  return found;
}

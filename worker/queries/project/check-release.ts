import * as z from "zod";
import { judgeRelease, type ReleaseAssertion, type Side } from "../../analysis/checks/judge-release.ts";
import { RESULTS } from "../../analysis/checks/rule.ts";
import { traitsOf } from "../../analysis/findings/catalogue.ts";
import { ServiceError } from "../../errors.ts";
import { argument, phrase, withNextStep, type Words } from "../../phrase.ts";
import { readProblems } from "../../reading/problems.ts";
import type { FactFilter } from "../../store/fact-filter.ts";
import { problemStates } from "../../store/problem-states.ts";
import { samplesOf } from "../../store/samples.ts";
import type { Store } from "../../store/store.ts";
import { isoTime } from "../../time.ts";
import { assertionRenderings } from "../support/assertions.ts";
import { choice, decimal, integer, text, time } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { Locator } from "../support/locate.ts";
import { missingFields, missingNotes, projectHead } from "../support/missing.ts";
import { count, resultFields, serviceText } from "../support/results.ts";
import { catchUpFor, factFilterOf, scopeArguments, withoutMetadata } from "./scope.ts";

const NO_END = Number.MAX_SAFE_INTEGER;

const ruleArguments = {
  max_findings_rise: decimal.optional().describe("Of the share of traces with findings, in percentage points."),
  max_failures_rise: decimal.optional().describe("Of the share of calls that failed, in percentage points."),
  max_cost_rise_pct: decimal.optional().describe("Of the cost per trace."),
  max_latency_rise_pct: decimal.optional().describe("Of the time that a trace spends in model calls."),
  fail_on_new_problems: choice(["high", "medium", "low"])
    .optional()
    .describe("Fails on a problem this grave, or graver, that the baseline lacks and that is not muted."),
};

const input = z.object({
  ...scopeArguments,
  baseline_version: text.optional().describe("With no period of its own, it has the candidate's."),
  baseline_since: time(false).optional(),
  baseline_until: time(true).optional(),
  ...ruleArguments,
  min_traces: integer(5).optional().describe("With fewer on either side, every rule is unmeasured. Default 20."),
});
type Input = z.output<typeof input>;

const invalid = (words: Words): ServiceError => new ServiceError("invalid_argument", words);

const NO_RULE = withNextStep(
  "No rule was given.",
  phrase`Give one, such as ${argument("max_findings_rise", "5")} or ${argument("fail_on_new_problems", "medium")}.`,
);

const NO_SIDES = withNextStep(
  "There is nothing to compare.",
  phrase`Give two releases as ${argument("version")} and ${argument("baseline_version")}, or two periods as ${argument("since")} and ${argument("baseline_since")}.`,
);

/** No step may be on both sides. So they have different releases, or else the baseline ends before the candidate begins. */
function baselineOf(args: Input, candidate: FactFilter): FactFilter {
  const { baseline_version: version, baseline_since: since, baseline_until: until } = args;
  const hasOwnPeriod = (since ?? until) !== undefined;
  const releases = [args.version, version].flatMap((each) => each?.trim().toLowerCase() ?? []);
  const areReleasesApart = new Set(releases).size === 2;
  if (areReleasesApart && !hasOwnPeriod) return { ...candidate, version };
  if (!areReleasesApart && (!hasOwnPeriod || args.since === undefined)) throw invalid(NO_SIDES);

  const latestEnd = areReleasesApart ? NO_END : candidate.since - 1;
  const baseline = { ...candidate, version, since: since ?? 0, until: Math.min(until ?? NO_END, latestEnd) };
  if (baseline.since <= baseline.until) return baseline;
  const end = baseline.until === until ? argument("baseline_until") : argument("since");
  throw invalid(phrase`${argument("baseline_since")} must be before ${end}.`);
}

async function readSide(store: Store, filter: FactFilter): Promise<Side> {
  const [samples, { problems, isWhole }, states] = await Promise.all([
    samplesOf(store, filter),
    readProblems(store, filter),
    problemStates(store),
  ]);
  const sideProblems = problems.map(({ id, cause, severity, traces }) => ({
    id,
    title: traitsOf(cause).title,
    severity,
    traces,
    isMuted: states.get(id)?.status === "muted",
  }));
  // Whether a call failed is known in every trace.
  return { traces: samples.failures.traces, samples, problems: isWhole ? sideProblems : undefined };
}

const sideSchema = z.object({
  version: serviceText.optional(),
  since: serviceText.optional(),
  until: serviceText.optional(),
  traces: count,
});

const describeSide = ({ version, since, until }: FactFilter, { traces }: Side): z.output<typeof sideSchema> => ({
  version,
  since: since === 0 ? undefined : isoTime(since),
  until: until === NO_END ? undefined : isoTime(until),
  traces,
});

const assertionSchema = z.object({
  name: serviceText,
  passed: z.boolean(),
  result: z.enum(RESULTS),
  summary: serviceText,
  details: z.array(serviceText),
  more_details: count.optional(),
  value: count.optional().describe("The candidate's: a share from 0 to 1, dollars or milliseconds."),
  baseline_value: count.optional(),
  beyond_chance: z.boolean().optional().describe("Whether it rose by more than chance, whatever the limit."),
});

const passes = ({ result }: ReleaseAssertion): boolean => result === "passed";

export const checkReleaseQuery = defineQuery({
  name: "check_release",
  title: "Check a release or a period against another",
  description: [
    "A rule fails on a rise that is over its limit and beyond chance. It is unmeasured, which fails too, with too few traces,",
    "traces that are not analysed or a database that is down. The status is 200 whatever the verdict.",
  ],
  isTool: false,
  route: "/release-check",
  command: "check",
  pagedLists: ["assertions"],
  // A variable that is not set in CI must not switch a rule off.
  refusesEmpty: true,
  input,
  output: z.object({
    ...resultFields,
    ...missingFields,
    passed: z.boolean(),
    candidate: sideSchema,
    baseline: sideSchema,
    assertions: z.array(assertionSchema),
    next_cursor: serviceText.nullable(),
  }),

  redacted: withoutMetadata,

  async run(context, args) {
    const { store } = context;
    const candidateFilter = factFilterOf(args);
    const baselineFilter = baselineOf(args, candidateFilter);
    const ruleNames = Object.keys(ruleArguments).filter((name) => name in args);
    if (ruleNames.length === 0) throw invalid(NO_RULE);

    const shortfall = await catchUpFor(context, {
      ...candidateFilter,
      since: Math.min(candidateFilter.since, baselineFilter.since),
      until: Math.max(candidateFilter.until, baselineFilter.until),
    });
    const [candidate, baseline] = await Promise.all([
      readSide(store, candidateFilter),
      readSide(store, baselineFilter),
    ]);
    // Each rule says what is missing, so the notes need not.
    const { notes: _notes, ...head } = projectHead(store, shortfall, []);
    const gaps = missingNotes(head);
    if (shortfall.pending && !shortfall.waiting)
      gaps.push("Traces that an earlier version analysed are still being found.");
    const assertions = judgeRelease({ candidate, baseline, gaps }, args);

    const pager = new Locator(context, args).pager("check_release", ruleNames);
    return {
      ...pager.reserve({
        ...head,
        passed: assertions.every(passes),
        candidate: describeSide(candidateFilter, candidate),
        baseline: describeSide(baselineFilter, baseline),
        assertions: [],
      }),
      assertions: await pager.list(assertions, (assertion) => assertionRenderings(assertion, passes(assertion))),
      next_cursor: pager.cursor,
    };
  },
});

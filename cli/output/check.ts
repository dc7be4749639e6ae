// The result of `check`, for a terminal and for a GitHub Actions job summary.
import { appendFileSync } from "node:fs";
import { plural, whole } from "../../worker/numbers.ts";
import { inert } from "../terminal.ts";
import { bold, dim, hanging, type Lines, paint } from "./layout.ts";
import { present, printable, type Printable, type Shown } from "./present.ts";
import { time } from "./values.ts";

type TraceReport = Shown<"check_trace">;
type ReleaseReport = Shown<"check_release">;
type Assertion = TraceReport["assertions"][number];

/** What is printed of either check. */
interface CheckReport extends Pick<TraceReport, "assertions" | "not_checked"> {
  /** What was checked. */
  subject: string;
  /** Whether a rule's summary repeats the first of its details, which is then printed once. */
  repeatsDetail(assertion: Assertion): boolean;
}

export const traceReport = (report: TraceReport): CheckReport => ({
  ...report,
  subject: report.trace_id,
  repeatsDetail: ({ name, details }) => name !== "baseline" && details.length > 0,
});

function sideName({ version, since, until, traces }: ReleaseReport["baseline"]): string {
  const words = [
    version ? `release ${inert(version)}` : "steps",
    since && `since ${time(since)}`,
    until && `until ${time(until)}`,
  ];
  return `${words.filter(Boolean).join(" ")} (${plural(traces, "trace")})`;
}

export const releaseReport = ({ assertions, candidate, baseline }: ReleaseReport): CheckReport => ({
  assertions,
  subject: `${sideName(candidate)} against ${sideName(baseline)}`,
  repeatsDetail: () => false,
});

const flagOf = ({ name }: Assertion): string => name.replaceAll("_", "-");

const detailsOf = ({ details, more_details: more }: Assertion): string[] => [
  ...details.flatMap((detail) => detail.split("\n")),
  ...(more ? [`and ${whole(more)} more`] : []),
];

function verdict({ assertions }: CheckReport): string {
  const failed = assertions.filter(({ passed }) => !passed).length;
  const rules = plural(assertions.length, "rule");
  return failed > 0 ? `failed ${failed} of ${rules}` : `passed ${rules}`;
}

function withoutRepetition(assertion: Assertion, repeatsDetail: boolean): { headline: string; details: string[] } {
  const { result, summary, details, more_details: more = 0 } = assertion;
  const count = details.length + more;
  if (repeatsDetail && result === "failed")
    return { headline: plural(count, "violation"), details: detailsOf(assertion) };
  return { headline: summary, details: repeatsDetail && count === 1 ? [] : detailsOf(assertion) };
}

function assertionLines(report: CheckReport, assertion: Assertion, widest: number): Lines {
  const { headline, details } = withoutRepetition(assertion, report.repeatsDetail(assertion));
  const mark = assertion.passed ? paint("green", "PASS") : paint("red", "FAIL");
  // The gutter also keeps captured text from starting a line, where a CI runner would take `::` for a command.
  const gutter = `      ${dim("│")} `;
  return [
    hanging(`${mark}  ${bold(flagOf(assertion).padEnd(widest))}  `, headline),
    details.map((line) => hanging(gutter, line, gutter)),
  ];
}

/** What was not checked, apart from what an unmeasured rule has said already. */
const notChecked = ({ not_checked: all = [], assertions }: CheckReport): string[] =>
  all.filter((text) => !assertions.some(({ details }) => details.some((detail) => detail.startsWith(text))));

function renderCheck(report: CheckReport): Lines {
  const unlisted = notChecked(report);
  const widest = Math.max(...report.assertions.map(({ name }) => name.length));
  return [
    report.assertions.map((each) => assertionLines(report, each, widest)),
    unlisted.length > 0 && ["", dim("Not checked"), unlisted.map((text) => dim(hanging("  ", text)))],
    "",
    `${bold(report.subject)} ${verdict(report)}.`,
  ];
}

/** A fence longer than any run of backticks in `text`, so that nothing in it is read as Markdown or HTML. */
const fenceFor = (text: string, least: number): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

const escaped = (text: string): string => text.replaceAll("\n", " ").replaceAll(/[\\`*_[\]<>|&~$@#:]/g, "\\$&");

function jobSummary(report: CheckReport): string {
  const { assertions, subject } = report;
  const unlisted = notChecked(report);
  const tick = fenceFor(subject, 1);
  const details = assertions.flatMap((each) => {
    const text = detailsOf(each).join("\n");
    const fence = fenceFor(text, 3);
    return text ? ["", `**${flagOf(each)}**`, "", `${fence}text`, text, fence] : [];
  });
  return [
    `### ctxtrail check: ${tick} ${subject} ${tick} ${verdict(report)}`,
    "",
    "| Rule | Result | Summary |",
    "| --- | --- | --- |",
    ...assertions.map(
      (each) => `| ${flagOf(each)} | ${each.passed ? "✅" : "❌"} ${each.result} | ${escaped(each.summary)} |`,
    ),
    ...details,
    ...(unlisted.length > 0 ? ["", "**Not checked**", "", ...unlisted.map((text) => `- ${escaped(text)}`)] : []),
    "\n",
  ].join("\n");
}

/** Prints a check's result, sets the exit code, and under GitHub Actions adds to the job's summary. */
export function reportCheck<Result extends { passed: boolean }>(
  options: { json?: boolean },
  result: Result,
  reportOf: (result: Printable<Result>) => CheckReport,
): void {
  if (!result.passed) process.exitCode = 1;
  present(options, result, (shown) => renderCheck(reportOf(shown)));
  const summaryFile = process.env.GITHUB_STEP_SUMMARY;
  if (summaryFile) appendFileSync(summaryFile, jobSummary(reportOf(printable(result))));
}

// The result of `check`, for a terminal and for a GitHub Actions job summary.
import { plural, whole } from "../../worker/numbers.ts";
import type { CheckReport } from "../api/results.ts";
import { reword } from "../api/wording.ts";
import { bold, dim, hanging, type Lines, paint } from "./layout.ts";

type Assertion = CheckReport["assertions"][number];

const flagOf = ({ name }: Assertion): string => name.replaceAll("_", "-");

const detailsOf = ({ details, result, more_details: more }: Assertion): string[] => [
  // Other details quote captured text, which stays as it is.
  ...details.flatMap((detail) => (result === "unmeasured" ? reword(detail) : detail).split("\n")),
  ...(more ? [`and ${whole(more)} more`] : []),
];

function verdict({ assertions }: CheckReport): string {
  const failed = assertions.filter(({ passed }) => !passed).length;
  const rules = plural(assertions.length, "rule");
  return failed > 0 ? `failed ${failed} of ${rules}` : `passed ${rules}`;
}

function assertionLines(assertion: Assertion, widest: number): Lines {
  const { passed, summary, details, more_details: more = 0 } = assertion;
  // What the summary takes from the details is not said twice.
  const isFirstDetail = details[0] !== undefined && summary.startsWith(details[0]);
  const said = isFirstDetail ? plural(details.length + more, "violation") : reword(summary);
  const listed = detailsOf(assertion).filter((line) => isFirstDetail || !said.endsWith(line));
  const gutter = `      ${dim("│")} `;
  return [
    hanging(
      `${passed ? paint("green", "PASS") : paint("red", "FAIL")}  ${bold(flagOf(assertion).padEnd(widest))}  `,
      said,
    ),
    // The rule also keeps captured text from starting a line, where a CI runner would take `::` for a command.
    listed.map((line) => hanging(gutter, line, gutter)),
  ];
}

export function renderCheck(report: CheckReport): Lines {
  const widest = Math.max(...report.assertions.map(({ name }) => name.length));
  return [
    report.assertions.map((each) => assertionLines(each, widest)),
    "",
    `${bold(report.trace_id)} ${verdict(report)}.`,
  ];
}

/** A fence longer than any run of backticks in `text`, so that nothing in it is read as Markdown or HTML. */
const fenceFor = (text: string, least: number): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), least));

const escaped = (text: string): string => text.replaceAll("\n", " ").replaceAll(/[\\`*_[\]<>|&~$@#:]/g, "\\$&");

export function jobSummary(report: CheckReport): string {
  const { assertions, trace_id: id } = report;
  const tick = fenceFor(id, 1);
  const details = assertions.flatMap((each) => {
    const text = detailsOf(each).join("\n");
    const fence = fenceFor(text, 3);
    return text ? ["", `**${flagOf(each)}**`, "", `${fence}text`, text, fence] : [];
  });
  return [
    `### ctxtrail check: ${tick} ${id} ${tick} ${verdict(report)}`,
    "",
    "| Rule | Result | Summary |",
    "| --- | --- | --- |",
    ...assertions.map(
      (each) => `| ${flagOf(each)} | ${each.passed ? "✅" : "❌"} ${each.result} | ${escaped(reword(each.summary))} |`,
    ),
    ...details,
    "\n",
  ].join("\n");
}

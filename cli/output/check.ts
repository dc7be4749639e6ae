// The result of `check`, for a terminal and for a GitHub Actions job summary.
import { plural, whole } from "../../worker/numbers.ts";
import { bold, dim, hanging, type Lines, paint } from "./layout.ts";
import type { Shown } from "./present.ts";

type CheckReport = Shown<"check_trace">;
type Assertion = CheckReport["assertions"][number];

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

/** A rule's summary repeats the first of its details, which is then printed once. The baseline's summary does not. */
function withoutRepetition(assertion: Assertion): { headline: string; details: string[] } {
  const { name, result, summary, details, more_details: more = 0 } = assertion;
  const count = details.length + more;
  const repeatsDetail = name !== "baseline" && details.length > 0;
  if (repeatsDetail && result === "failed")
    return { headline: plural(count, "violation"), details: detailsOf(assertion) };
  return { headline: summary, details: repeatsDetail && count === 1 ? [] : detailsOf(assertion) };
}

function assertionLines(assertion: Assertion, widest: number): Lines {
  const { headline, details } = withoutRepetition(assertion);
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

export function renderCheck(report: CheckReport): Lines {
  const unlisted = notChecked(report);
  const widest = Math.max(...report.assertions.map(({ name }) => name.length));
  return [
    report.assertions.map((each) => assertionLines(each, widest)),
    unlisted.length > 0 && ["", dim("Not checked"), unlisted.map((text) => dim(hanging("  ", text)))],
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
  const unlisted = notChecked(report);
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
      (each) => `| ${flagOf(each)} | ${each.passed ? "✅" : "❌"} ${each.result} | ${escaped(each.summary)} |`,
    ),
    ...details,
    ...(unlisted.length > 0 ? ["", "**Not checked**", "", ...unlisted.map((text) => `- ${escaped(text)}`)] : []),
    "\n",
  ].join("\n");
}

import type { Command } from "commander";
import { money, plural, whole } from "../../worker/numbers.ts";
import { Api } from "../api/client.ts";
import { readAll } from "../api/pages.ts";
import type { Explanation } from "../api/results.ts";
import { traceRoute } from "../api/trace-name.ts";
import { reword } from "../api/wording.ts";
import { bold, dim, facts, hanging, type Lines, paint } from "../output/layout.ts";
import { present } from "../output/present.ts";
import { bySeverity, shellWord } from "../output/values.ts";
import { inert } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

type Cause = Explanation["causes"][number];

const steps = ({
  step_index: first,
  last_step: last,
  count,
}: Pick<Cause, "step_index" | "last_step" | "count">): string =>
  first === last ? `step ${first}` : `steps ${first}–${last}, ${plural(count, "time")}`;

export const beforeAndAfter = (indent: string, { before, after }: { before?: string; after?: string }): Lines => [
  before !== undefined && hanging(`${indent}${dim("was")}  `, paint("red", inert(before))),
  // Alone, it is what a finding quotes, such as a provider's error.
  after !== undefined &&
    (before === undefined
      ? hanging(`${indent}${dim("text")} `, inert(after))
      : hanging(`${indent}${dim("now")}  `, paint("green", inert(after)))),
];

function renderCause(cause: Cause): Lines {
  const { type, severity, evidence = {}, worst, consequences = [], remedy, rebilled_tokens: rebilled } = cause;
  const cost = cause.rebilled_cost_usd == null ? "" : ` (${money(cause.rebilled_cost_usd)})`;
  return [
    "",
    facts(
      `${bySeverity(severity)} ${bold(type)}`,
      steps(cause),
      evidence.tool && inert(evidence.tool),
      evidence.tag && `tag ${evidence.tag}`,
      evidence.path && dim(inert(evidence.path)),
    ),
    hanging("  ", cause.detail),
    beforeAndAfter("  ", evidence),
    worst && hanging("  ", `It is worst at step ${worst.step_index}: ${worst.detail}`),
    Boolean(rebilled) && `  About ${whole(rebilled)} cached tokens were billed again${cost}.`,
    consequences.map((each) => `  It led to ${each.type} at ${steps(each)}.`),
    remedy && hanging(`  ${dim("fix")}  `, reword(remedy)),
  ];
}

function commandFor({ tool, arguments: args }: Explanation["next_calls"][number], flags: string[]): string {
  const commands: Record<string, (string | number | undefined)[]> = {
    analyze_prompt_cache: ["cache"],
    get_token_accounting: ["tokens", "--by", args.group_by],
    diff_step_contexts: ["diff", args.step_a, args.step_b],
  };
  const [name, ...rest] = commands[tool] ?? ["show", args.step_index, args.view && `--${args.view}`];
  const id = args.trace_id ?? "latest";
  const words = rest.flatMap((word) => (word === undefined ? [] : String(word)));
  const isFlag = (word: string): boolean => word.startsWith("--");
  const cut = words.some(isFlag) ? words.findIndex(isFlag) : words.length;
  const [operands, options] = [
    [shellWord(id), ...words.slice(0, cut)],
    [...words.slice(cut), ...flags],
  ];
  // An id that starts with a dash would be read as an option.
  const line = id.startsWith("-") ? [...options, "--", ...operands] : [...operands, ...options];
  return ["ctxtrail", name, ...line].join(" ");
}

/** What the next command needs to reach the same trace. A key is never printed. */
const flagsOf = ({ url, project }: QueryOptions): string[] =>
  Object.entries({ url, project }).flatMap(([name, value]) => (value ? [`--${name}`, shellWord(value)] : []));

function render(result: Explanation, flags: string[]): Lines {
  const { causes, summary, not_checked: unchecked = [], next_calls: calls } = result;
  // The rest of the summary retells the causes.
  const opening = causes.length > 0 ? summary.split(/(?<=\.) /)[0]! : summary;
  return [
    hanging("", `${bold(result.trace_id)}: ${opening}`),
    causes.map(renderCause),
    unchecked.length > 0 && ["", unchecked.map((text) => dim(hanging("", reword(text))))],
    calls.length > 0 && [
      "",
      dim("Next"),
      [...new Set(calls.map((call) => commandFor(call, flags)))].map((line) => `  ${line}`),
    ],
  ];
}

export function addExplain(program: Command): void {
  queryCommand(program, "explain", "say why a run, or one step, went wrong")
    .argument("[trace]", TRACE, "latest")
    .argument("[step]", STEP, filled)
    .action(async (name: string, step: string | undefined, options: QueryOptions) => {
      const api = new Api(options);
      const query = { path: `${await traceRoute(api, name)}/explanation`, args: { step_index: step } };
      present(options, await readAll<Explanation>(api, query, "causes"), (shown) => render(shown, flagsOf(options)));
    });
}

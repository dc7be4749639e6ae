import { type Command, Option } from "commander";
import { percent, plural, score, whole } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { bar, bold, dim, facts, hanging, type Lines, paint, table } from "../output/layout.ts";
import { present, type Shown } from "../output/present.ts";
import { bySeverity } from "../output/values.ts";
import { inert } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

type Assessment = Shown<"assess_context">;
type EvictionPlan = Shown<"plan_eviction">;

interface Options extends QueryOptions {
  capacity?: string;
  task?: string;
  plan?: boolean;
  targetTokens?: string;
  targetUtilization?: string;
  strategy?: string;
}

const heading = ({
  trace_id: id,
  step_index: step,
  tokens,
  capacity,
  utilization,
}: Assessment | EvictionPlan): string =>
  facts(
    bold(`${id} step ${step}`),
    plural(tokens, "token"),
    capacity !== null && `${percent(utilization)} of ${whole(capacity)}`,
  );

const isJudged = (result: Assessment | EvictionPlan, name: string): boolean =>
  !result.not_judged.some((unjudged) => unjudged === name);

const renderAssessment = (result: Assessment): Lines => [
  heading(result),
  result.task !== undefined && dim(hanging("Task: ", inert(result.task))),
  "",
  Object.entries({ ...result.scores, composite: result.composite }).map(
    ([name, value]) =>
      `${name.padEnd(10)}  ${isJudged(result, name) ? `${score(value)}  ${paint("cyan", bar(value))}` : dim("not judged")}`,
  ),
  result.patterns.map(({ name, severity, explanation, remedies = [] }) => [
    "",
    `${bySeverity(severity)} ${bold(name)}`,
    explanation && hanging("  ", explanation),
    remedies.map(({ description, paths }) =>
      hanging(`  ${dim("fix")}  `, `${description} ${dim(paths.join(", "))}`.trim()),
    ),
  ]),
  result.weakest.length > 0 && "",
  table(result.weakest, [
    { title: "weakest", cell: (each) => each.path },
    { title: "tokens", cell: (each) => whole(each.tokens), right: true },
    ...(["coherence", "density", "relevance"] as const).map((title) => ({
      title,
      cell: (each: Assessment["weakest"][number]) => score(each[title]),
      right: true as const,
    })),
    { title: "text", cell: (each) => each.preview },
  ]),
];

function renderPlan(plan: EvictionPlan): Lines {
  const { scores_before: before, scores_after: after } = plan;
  if (plan.target_tokens === 0) return heading(plan);
  return [
    heading(plan),
    facts(
      `The plan frees ${whole(plan.reclaimable_tokens)} tokens, for a target of ${whole(plan.target_tokens)}`,
      !plan.target_met && paint("yellow", `${whole(plan.shortfall)} short`),
      `strategy ${plan.strategy}`,
    ),
    facts(
      Object.entries(before)
        .filter(([name]) => isJudged(plan, name))
        .map(([name, was]) => `${name} ${score(was)} → ${score(after[name as keyof typeof after])}`),
    ),
    plan.candidates.map(({ recommendation, paths, tokens, compact_to_tokens: left, reason, preview }) => [
      "",
      facts(
        `${bold(recommendation)} ${paths.join(", ")}`,
        plural(tokens, "token") + (left === undefined ? "" : ` to ${whole(left)}`),
      ),
      hanging("  ", reason),
      preview && hanging("  ", dim(inert(preview))),
    ]),
  ];
}

async function quality(name: string, step: string, options: Options): Promise<void> {
  const api = new Api(options);
  const { capacity, task } = options;
  const args = { trace_id: await findTraceId(api, name), step_index: step, capacity, task };
  if (!options.plan) return present(options, await ask(api, "assess_context", args), renderAssessment);
  const plan = await ask(api, "plan_eviction", {
    ...args,
    target_tokens: options.targetTokens,
    target_utilization: options.targetUtilization,
    strategy: options.strategy,
  });
  present(options, plan, renderPlan);
}

export function addQuality(program: Command): void {
  const planning = (flags: string, description: string): Option =>
    new Option(flags, description).implies({ plan: true });
  queryCommand(program, "quality", "score a step's context, or plan what to evict from it")
    .argument("[trace]", TRACE, "latest")
    .argument("[step]", STEP, filled, "latest")
    .option("--capacity <tokens>", "the window (default: the model's)")
    .option("--task <text>", "what relevance is judged by (default: the first user request)")
    .option("--plan", "list what to evict or compact, in order")
    .addOption(planning("--target-tokens <number>", "plan to free this many"))
    .addOption(planning("--target-utilization <share>", "or to fill this share of the window (default: 0.75)"))
    .addOption(planning("--strategy <name>", "auto, default, saturation, erosion, gap or collapse"))
    .action(quality);
}

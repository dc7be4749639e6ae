import type { Command } from "commander";
import { atLeast, money, percent, plural, whole } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { beforeAndAfter } from "../output/evidence.ts";
import { bold, dim, facts, hanging, type Lines } from "../output/layout.ts";
import { present, type Shown } from "../output/present.ts";
import { inert } from "../terminal.ts";
import { queryCommand, type QueryOptions, TRACE } from "./options.ts";

type CacheReport = Shown<"analyze_prompt_cache">;

const rebilled = ({
  rebilled_tokens: tokens,
  rebilled_cost_usd: cost,
  steps_without_cost: unpriced,
}: Pick<CacheReport, "rebilled_tokens" | "rebilled_cost_usd" | "steps_without_cost">): Lines =>
  tokens > 0 && `${plural(tokens, "token")} billed again${cost === null ? "" : ` (${atLeast(money(cost), unpriced)})`}`;

const renderBreak = (each: CacheReport["breaks"][number]): Lines => [
  "",
  facts(
    bold(`step ${each.compared_with_step} → ${each.step_index}`),
    `${whole(each.stable_tokens)} tokens held`,
    rebilled(each),
    each.harmless_because && dim(`harmless: ${each.harmless_because.replaceAll("_", " ")}`),
  ),
  each.causes.map((cause) => [
    hanging("  ", `${cause.detail} ${dim(inert(cause.path ?? ""))}`.trim()),
    beforeAndAfter(cause),
  ]),
  each.more_causes !== undefined && dim(`  and ${plural(each.more_causes, "more change")}`),
];

function render(report: CacheReport): Lines {
  const { reported_hit_rate: rate, remedies } = report;
  return [
    hanging("", `${bold(report.trace_id)}: ${report.summary}`),
    facts(
      rate === null ? "The provider reported no cached tokens" : `${percent(rate)} of the input was cached`,
      Boolean(report.rebilled_cost_usd) &&
        `${atLeast(money(report.rebilled_cost_usd), report.steps_without_cost)} lost`,
    ),
    report.breaks.map(renderBreak),
    report.misses.map((miss) => [
      "",
      facts(bold(`${plural(miss.count, "step")} from step ${miss.step_index}`), rebilled(miss)),
      hanging("  ", miss.detail),
    ]),
    remedies.length > 0 && ["", remedies.map((remedy) => hanging(`${dim("fix")}  `, remedy))],
  ];
}

export function addCache(program: Command): void {
  queryCommand(program, "cache", "show what broke the prompt cache, and what that cost")
    .argument("[trace]", TRACE, "latest")
    .action(async (name: string, options: QueryOptions) => {
      const api = new Api(options);
      const report = await ask(api, "analyze_prompt_cache", { trace_id: await findTraceId(api, name) });
      present(options, report, render);
    });
}

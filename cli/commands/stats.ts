import type { Command } from "commander";
import { atLeast, duration, money, percent, whole } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { dim, type Lines, table } from "../output/layout.ts";
import { present, type Shown } from "../output/present.ts";
import { keepFirst, type Limit, limitOf, noteIfCut, withLimit } from "./first-items.ts";
import { filled, queryCommand, type QueryOptions, type Scope, scopeOf, withScope } from "./options.ts";

interface Options extends QueryOptions, Scope, Limit {
  by: string;
  sort?: string;
}

const part = (count: number, of: number): string => (count === 0 ? "0" : `${whole(count)} (${percent(count / of)})`);

const render = ({ groups }: Shown<"get_project_stats">, groupBy: string): Lines =>
  table(groups, [
    { title: groupBy.replace(/^metadata\./i, ""), cell: ({ key }) => (key === "" ? '""' : (key ?? dim("(none)"))) },
    { title: "traces", cell: (group) => whole(group.traces), right: true },
    { title: "flagged", cell: (group) => part(group.traces_with_findings, group.traces), right: true },
    { title: "steps", cell: (group) => whole(group.steps), right: true },
    { title: "failed", cell: (group) => part(group.failed_calls, group.steps), right: true },
    { title: "tokens", cell: (group) => atLeast(whole(group.total_tokens), group.steps_without_usage), right: true },
    { title: "cost", cell: (group) => atLeast(money(group.cost_usd), group.steps_without_cost), right: true },
    {
      title: "per trace",
      cell: ({ cost_usd: cost, traces, steps_without_cost: unpriced }) =>
        atLeast(money(cost === null ? null : cost / traces), unpriced),
      right: true,
    },
    { title: "cached", cell: (group) => percent(group.cache_hit_rate), right: true },
    { title: "latency", cell: (group) => duration(group.mean_latency_ms), right: true },
    {
      title: "feedback",
      cell: ({ feedback }) => feedback && `${whole(feedback.negative)} of ${whole(feedback.count)} negative`,
    },
  ]);

async function stats(options: Options): Promise<void> {
  const limit = limitOf(options);
  const args = { ...scopeOf(options), group_by: options.by, sort_by: options.sort };
  const result = await ask(new Api(options), "get_project_stats", args, ({ groups }) => groups.length >= limit);
  keepFirst(result, result.groups, limit);
  present(options, result, (shown) => render(shown, options.by));
  noteIfCut(result);
}

export function addStats(program: Command): void {
  const command = queryCommand(program, "stats", "add up traces, cost and findings by day, release or customer")
    .option("--by <group>", "day, version, agent, model, prompt or metadata.KEY", filled, "day")
    .option(
      "--sort <measure>",
      "the highest first: cost, tokens, traces, steps, findings, failures, latency, feedback or newest",
      filled,
    );
  withLimit(withScope(command), 30).action(stats);
}

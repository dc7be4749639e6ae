import type { Command } from "commander";
import { atLeast, money, percent, score, whole } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { dim, type Lines, table } from "../output/layout.ts";
import { present, type Shown } from "../output/present.ts";
import { type Period, queryCommand, type QueryOptions, withPeriod } from "./options.ts";

const render = ({ agents }: Shown<"get_fleet_health">): Lines =>
  table(agents, [
    { title: "agent", cell: (agent) => agent.agent_name ?? dim("(unnamed)") },
    { title: "traces", cell: (agent) => whole(agent.traces), right: true },
    { title: "flagged", cell: (agent) => whole(agent.traces_with_findings), right: true },
    {
      title: "partly checked",
      cell: ({ traces_partly_checked: traces }) => (traces === undefined ? undefined : whole(traces)),
      right: true,
    },
    { title: "quality", cell: (agent) => score(agent.quality), right: true },
    { title: "cached", cell: (agent) => percent(agent.cache_hit_rate), right: true },
    { title: "cost", cell: (agent) => atLeast(money(agent.cost_usd), agent.steps_without_cost), right: true },
    { title: "worst trace", cell: (agent) => agent.worst_traces[0]?.trace_id },
    {
      title: "findings (traces)",
      cell: ({ findings, patterns }) =>
        [...findings.map(({ type, traces }) => ({ name: type, traces })), ...patterns]
          .map(({ name, traces }) => `${name} (${whole(traces)})`)
          .join(", "),
    },
  ]);

export function addAgents(program: Command): void {
  withPeriod(queryCommand(program, "agents", "list agents and their health, the worst first"))
    .option("--rank-by <measure>", "overall, quality, findings, cache or cost")
    .action(async (options: QueryOptions & Period & { rankBy?: string }) => {
      const args = { since: options.since, until: options.until, rank_by: options.rankBy };
      const health = await ask(new Api(options), "get_fleet_health", args);
      present(options, health, render);
    });
}

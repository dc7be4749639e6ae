import type { Command } from "commander";
import { atLeast, money, percent, plural, whole } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { bar, bold, facts, hanging, type Lines, paint, table } from "../output/layout.ts";
import { present, type Shown } from "../output/present.ts";
import { inert } from "../terminal.ts";
import { queryCommand, type QueryOptions, TRACE } from "./options.ts";

type TokenAccounting = Shown<"get_token_accounting">;
type Row = TokenAccounting["breakdown"][number];

const inputOf = (row: Row): number => (row.prompt_tokens ?? 0) + (row.estimated_unreported_tokens ?? 0);

function render(result: TokenAccounting): Lines {
  const { breakdown: rows, group_by: grouping, total_prompt_tokens: sent, total_cache_read_tokens: cached } = result;
  const total = rows.reduce((sum, row) => sum + inputOf(row), 0);
  const largest = Math.max(1, ...rows.map(inputOf));
  // A step that is left out could have had a part in any estimated share.
  const leftOutOf = (row: Row): Row | TokenAccounting => (result.estimated ? result : row);
  const input = (row: Row): string =>
    row.estimated_unreported_tokens === undefined ? whole(row.prompt_tokens) : `~${whole(inputOf(row))}`;
  return [
    facts(
      bold(result.trace_id),
      sent === null ? "no usage reported" : `${atLeast(plural(sent, "token"), result.steps_without_usage)} in`,
      Boolean(cached) && `${whole(cached)} cached`,
      result.total_completion_tokens !== null &&
        `${atLeast(whole(result.total_completion_tokens), result.steps_without_usage)} out`,
      result.total_cost_usd !== null && atLeast(money(result.total_cost_usd), result.steps_without_cost),
    ),
    "",
    table(rows, [
      { title: grouping, cell: (row) => row.key },
      { title: "in", cell: input, right: true },
      { title: "share", cell: (row) => (grouping === "step" ? "" : percent(inputOf(row) / (total || 1))), right: true },
      { title: "cached", cell: (row) => (cached ? whole(row.cache_read_tokens) : ""), right: true },
      {
        title: "out",
        cell: (row) => atLeast(whole(row.completion_tokens), leftOutOf(row).steps_without_usage),
        right: true,
      },
      { title: "cost", cell: (row) => atLeast(money(row.cost_usd), leftOutOf(row).steps_without_cost), right: true },
      { title: "input", cell: (row) => paint("cyan", bar(inputOf(row) / largest)) },
    ]),
    Boolean(result.dead_tools?.length) && "",
    result.dead_tools?.map(({ name, tokens_per_step: tokens, steps }) =>
      hanging(
        "",
        `${inert(name)} was never called, and took about ${plural(tokens, "token")} in each of ${plural(steps, "step")}.`,
      ),
    ),
  ];
}

export function addTokens(program: Command): void {
  queryCommand(program, "tokens", "show where a run's tokens and cost went")
    .argument("[trace]", TRACE, "latest")
    .option("--by <grouping>", "step, label, tool, role, agent or model", "step")
    .action(async (name: string, options: QueryOptions & { by: string }) => {
      const api = new Api(options);
      const args = { trace_id: await findTraceId(api, name), group_by: options.by };
      present(options, await ask(api, "get_token_accounting", args), render);
    });
}

import type { Command } from "commander";
import { atLeast, money, percent, plural } from "../../worker/numbers.ts";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { bold, dim, facts, hanging, type Lines } from "../output/layout.ts";
import { commandLine } from "../output/next-commands.ts";
import { wordDiff } from "../output/patch.ts";
import { present, type Shown } from "../output/present.ts";
import { time } from "../output/values.ts";
import { keepFirst, type Limit, limitOf, noteIfCut, withLimit } from "./first-items.ts";
import { queryCommand, type QueryOptions, type Scope, scopeOf, withScope } from "./options.ts";

type Options = QueryOptions & Scope & Limit;
type Version = Shown<"list_prompt_versions">["versions"][number];

/** Captured text stands behind this, so that none of its lines can pass for one of ours. */
const quoted = (text: string): string => hanging(`  ${dim("│")} `, text, `  ${dim("│")} `);

const toolsLine = (verb: string, names: string[] | undefined): Lines =>
  names !== undefined && names.length > 0 && hanging(`  ${verb} tools: `, facts(names.join(", ")));

/** The role read-redacted gets no diff, and its lists of tools are empty. */
const isWithheld = (change: NonNullable<Version["change"]>): boolean =>
  [change.diff, change.added_tools, change.removed_tools, change.changed_tools].every((part) => !part?.length);

function changeLines({ change, preview }: Version): Lines {
  if (!change) return preview && [`  ${dim("It begins")}`, quoted(preview)];
  return [
    `  ${dim(`Changed from ${change.from_prompt_id}`)}`,
    change.diff && quoted(wordDiff(change.diff)),
    isWithheld(change) && "  No difference can be shown. From the role read-redacted it is withheld.",
    toolsLine("Added", change.added_tools),
    toolsLine("Removed", change.removed_tools),
    toolsLine("Changed", change.changed_tools),
  ];
}

function versionLines(version: Version, options: Options): Lines {
  const { releases = [], traces, cost_usd: cost, example } = version;
  return [
    facts(
      bold(version.prompt_id),
      version.agent_name && `agent ${version.agent_name}`,
      releases.length > 0 && `${releases.length === 1 ? "release" : "releases"} ${releases.join(", ")}`,
    ),
    hanging(
      "  ",
      facts(
        `${time(version.first_seen)} to ${time(version.last_seen)}`,
        `${plural(traces, "trace")}, ${percent(version.traces_with_findings / traces)} with findings`,
        cost !== null && `${atLeast(money(cost / traces), version.steps_without_cost)} a trace`,
      ),
    ),
    changeLines(version),
    example && `  ${dim("In full")}  ${facts(commandLine("show", example, options))}`,
  ];
}

async function prompts(options: Options): Promise<void> {
  const limit = limitOf(options);
  const api = new Api(options);
  const result = await ask(api, "list_prompt_versions", scopeOf(options), ({ versions }) => versions.length >= limit);
  keepFirst(result, result.versions, limit);
  present(options, result, ({ versions }) =>
    versions.map((version, index) => [index > 0 && "", versionLines(version, options)]),
  );
  noteIfCut(result);
}

export function addPrompts(program: Command): void {
  const command = queryCommand(program, "prompts", "list system prompts and their changes, the newest first");
  withLimit(withScope(command), 10).action(prompts);
}

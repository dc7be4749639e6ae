import type { Command } from "commander";
import { ask } from "../api/ask.ts";
import { Api, route } from "../api/client.ts";
import { commandLine, plainCommandLine } from "../output/next-commands.ts";
import { note, present, type Shown } from "../output/present.ts";
import { renderProblem, renderProblems } from "../output/problems.ts";
import { keepFirst, type Limit, limitOf, noteIfCut, withLimit } from "./first-items.ts";
import { filled, queryCommand, type QueryOptions, type Scope, scopeOf, withScope } from "./options.ts";

interface Options extends QueryOptions, Scope, Limit {
  status?: string;
}

/** The subcommands that set a problem's status. */
const CHANGES = {
  mute: {
    status: "muted",
    description: "keep a problem that is meant out of the list",
    outcome: "Muted. It leaves the list of open problems, and comes last in `ctxtrail explain`.",
  },
  resolve: {
    status: "resolved",
    description: "mark a problem as fixed, so that it is regressed if it returns",
    outcome: "Resolved. It is listed as regressed if a step from now on shows it.",
  },
  reopen: { status: "open", description: "undo mute or resolve", outcome: "Open again." },
};

/** A problem's figures are those of the steps asked about, so the command for its detail asks about the same. */
const scopeFlags = ({ since, until, agent, version, metadata = {} }: Scope): string[] => [
  ...Object.entries({ since, until, agent, version }).flatMap(([name, value]) => (value ? `--${name}=${value}` : [])),
  ...Object.entries(metadata).map(([key, value]) => `--metadata=${key}=${value}`),
];

function nextForOne({ problems: [problem] }: Shown<"list_problems">, options: Options): string[] {
  if (!problem) return [];
  const { problem_id: id, example, status, trend } = problem;
  const changes = status === "open" || status === "regressed" ? ["resolve", "mute"] : ["reopen"];
  return [
    ...(example ? [commandLine("explain", example, options)] : []),
    // A problem that only the whole project shows has no trend, and no trace is listed under it.
    ...(trend ? [plainCommandLine(["traces", "--problem", id], options)] : []),
    ...changes.map((change) => plainCommandLine(["problems", change, id], options)),
  ];
}

async function showOne(id: string, options: Options): Promise<void> {
  const args = { ...scopeOf(options), status: options.status, problem_id: id };
  const result = await ask(new Api(options), "list_problems", args);
  present(options, result, (shown) => renderProblem(shown, nextForOne(shown, options)));
}

async function list(options: Options): Promise<void> {
  const limit = limitOf(options);
  const args = { ...scopeOf(options), status: options.status };
  const result = await ask(new Api(options), "list_problems", args, ({ problems }) => problems.length >= limit);
  keepFirst(result, result.problems, limit);
  const next = result.problems
    .slice(0, 1)
    .map(({ problem_id: id }) => plainCommandLine(["problems", id, ...scopeFlags(options)], options));
  if (result.problem_count === 0 && !options.json) note("No problem to list.");
  present(options, result, (shown) => renderProblems(shown, next));
  noteIfCut(result);
}

export function addProblems(program: Command): void {
  const problems = queryCommand(program, "problems", "list what goes wrong across traces, the worst first");
  withLimit(withScope(problems), 10)
    .argument("[problem]", "the id of one, for its remedy, trend and examples", filled)
    .option("--status <status>", "open (the default, with regressed), regressed, muted, resolved or all", filled)
    .action((id: string | undefined, options: Options) => (id === undefined ? list(options) : showOne(id, options)));

  problems.commandsGroup("With an admin's key:");
  for (const [name, { status, description, outcome }] of Object.entries(CHANGES)) {
    queryCommand(problems, name, description)
      .argument("<problem>", "its id", filled)
      .action(async (id: string, _options: QueryOptions, command: Command) => {
        // --url and the like may also stand before the subcommand's name.
        const options = command.optsWithGlobals<QueryOptions>();
        const call = { method: "PATCH", body: { status }, repeatable: true } as const;
        const changed = await new Api(options).json<{ problem_id: string }>(route`/problems/${id}`, call);
        present(options, changed, (shown) => `${shown.problem_id}: ${outcome}`);
      });
  }
}

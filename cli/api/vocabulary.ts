// What the service's tools, routes and arguments are called at a terminal.
import type { Command } from "commander";
import type { Vocabulary } from "../../worker/phrase.ts";
import { queryNamed } from "./registry.ts";

/** The arguments whose option or operand is not simply their own name with dashes. */
const RENAMED = new Map([
  ["agent_name", "agent"],
  ["baseline_id", "baseline"],
  ["group_by", "by"],
  ["has_anomalies", "findings"],
  ["ignore_paths", "ignore"],
  ["problem_id", "problem"],
  ["query", "text"],
  ["sort_by", "sort"],
  ["step_a", "a"],
  ["step_b", "b"],
  ["step_index", "step"],
  ["trace_id", "trace"],
  ["trace_id_b", "with"],
]);

const terminalName = (argument: string): string => RENAMED.get(argument) ?? argument.replaceAll("_", "-");

export const flagFor = (argument: string): string => `--${terminalName(argument)}`;

/** A process runs one command, and an argument is named as that command takes it. */
let running: { program: Command; command: Command } | undefined;

export function setRunningCommand(program: Command, command: Command): void {
  running = { program, command };
}

function argumentName(argument: string, value: string | undefined): string | undefined {
  const flag = flagFor(argument);
  const option = running?.command.options.find(({ long }) => long === flag);
  if (option) return value === undefined || !option.required ? flag : `${flag} ${value}`;
  const operand = running?.command.registeredArguments.find((each) => each.name() === terminalName(argument));
  return operand && `the argument "${operand.name()}"`;
}

/** A route such as `/keys` has a command of the same name. */
function routeName(route: string): string | undefined {
  const command = running?.program.commands.find((each) => `/${each.name()}` === route);
  return command && `\`ctxtrail ${command.name()}\``;
}

export const terminalVocabulary: Vocabulary = (reference) => {
  if ("argument" in reference) return argumentName(reference.argument, reference.value);
  if ("route" in reference) return routeName(reference.route);
  // The fields of a result have no names at a terminal, which shows it as prose and tables.
  if (!("tool" in reference)) return undefined;
  const command = queryNamed(reference.tool)?.command;
  const view = reference.view ? ` --${reference.view}` : "";
  return command && `\`ctxtrail ${command}${view}\``;
};

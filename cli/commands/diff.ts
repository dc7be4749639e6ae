import type { Command } from "commander";
import { Api } from "../api/client.ts";
import { readAll } from "../api/pages.ts";
import type { StepDiff } from "../api/results.ts";
import { findTrace, traceRoute } from "../api/trace-name.ts";
import { present } from "../output/present.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  with?: string;
  wordDiff?: boolean;
  exitCode?: boolean;
}

const LISTS = [
  "changed_params",
  "changed_tools",
  ...["changed", "removed", "added", "moved"].map((change) => `${change}_messages`),
];

async function diff(name: string, a: string | undefined, b: string | undefined, options: Options): Promise<void> {
  const api = new Api(options);
  const path = `${await traceRoute(api, name)}/diff`;
  const other = options.with === undefined ? undefined : (await findTrace(api, options.with)).trace_id;
  const step_b = b ?? a ?? "latest";
  const step_a = b === undefined ? other && step_b : a;
  const result = await readAll<StepDiff>(api, { path, args: { step_a, step_b, trace_id_b: other } }, ...LISTS);
  const { renderDiff } = await import("../output/step-diff.ts");
  const { unchanged: _, ...changes } = result.counts;
  if (options.exitCode && Object.values(changes).some(Boolean)) process.exitCode = 1;
  present(options, result, (shown) => renderDiff(shown, options.wordDiff === true));
}

export function addDiff(program: Command): void {
  queryCommand(program, "diff", "show what changed in the context between two steps")
    .argument("[trace]", TRACE, "latest")
    .argument("[a]", STEP, filled)
    .argument("[b]", "likewise", filled)
    .option("--with <trace>", "take the second step from this trace")
    .option("--word-diff", "show only the edited words of a changed message")
    .option("--exit-code", "exit with 1 if the steps differ")
    .addHelpText(
      "after",
      `
Examples:
  ctxtrail diff chat-42                   the last step, from the step that it continues
  ctxtrail diff chat-42 7                 step 7, likewise
  ctxtrail diff chat-42 2 7               from step 2 to step 7
  ctxtrail diff chat-42 3 --with chat-43  from step 3 of one trace to step 3 of another`,
    )
    .action(diff);
}

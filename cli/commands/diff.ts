import type { Command } from "commander";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { present, printJson } from "../output/present.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  with?: string;
  wordDiff?: boolean;
  exitCode?: boolean;
}

async function diff(name: string, a: string | undefined, b: string | undefined, options: Options): Promise<void> {
  const api = new Api(options);
  const traceId = await findTraceId(api, name);
  const otherTraceId = options.with === undefined ? undefined : await findTraceId(api, options.with);
  const stepB = b ?? a ?? "latest";
  // One step is compared with the same step of the other trace. Within a trace, the service finds the one it continues.
  const impliedStepA = otherTraceId === undefined ? undefined : stepB;
  const result = await ask(api, "diff_step_contexts", {
    trace_id: traceId,
    step_a: b === undefined ? impliedStepA : a,
    step_b: stepB,
    trace_id_b: otherTraceId,
  });
  const { unchanged: _, ...changes } = result.counts;
  if (options.exitCode && Object.values(changes).some(Boolean)) process.exitCode = 1;
  if (options.json) return printJson(result);

  // These load the formats and the diff library, which most commands do without.
  const { readRequestContent } = await import("../content/read-content.ts");
  const { renderDiff } = await import("../output/step-diff.ts");
  const [before, after] = await Promise.all([
    readRequestContent(api, { trace_id: traceId, step_index: result.step_a }),
    readRequestContent(api, { trace_id: otherTraceId ?? traceId, step_index: result.step_b }),
  ]);
  present(options, { ...result, before, after }, (shown) => renderDiff(shown, options.wordDiff === true));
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

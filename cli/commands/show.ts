import { type Command, Option } from "commander";
import { ask } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { exactBytes, type StepAddress } from "../api/exact-bytes.ts";
import { findTraceId } from "../api/trace-name.ts";
import { present, printJson } from "../output/present.ts";
import { renderOutline, renderStep } from "../output/step.ts";
import { renderTrace } from "../output/trace.ts";
import { inertLines } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  outline?: boolean;
  raw?: boolean;
  rawResponse?: boolean;
}

function printBytes(bytes: Uint8Array): void {
  if (process.stdout.isTTY) console.log(inertLines(new TextDecoder().decode(bytes)));
  else process.stdout.write(bytes);
}

async function showStep(api: Api, address: StepAddress, options: Options): Promise<void> {
  const step = await ask(api, "get_step_context", { ...address, view: options.outline ? "outline" : "messages" });
  if (options.json) return printJson(step);
  // A key that may not read captured text gets the outline, whatever it asks for.
  if (step.view === "outline") return present(options, step, renderOutline);
  // This loads the formats, which most commands do without.
  const { readStepContent } = await import("../content/read-content.ts");
  const content = await readStepContent(api, step);
  present(options, { ...step, content }, (shown) => renderStep(shown, shown.content));
}

async function show(name: string, step: string | undefined, options: Options): Promise<void> {
  const api = new Api(options);
  const traceId = await findTraceId(api, name);
  const address = { trace_id: traceId, step_index: step ?? "latest" };
  if (options.raw) return printBytes(await exactBytes(api, address, "request"));
  if (options.rawResponse) return printBytes(await exactBytes(api, address, "response"));
  if (step !== undefined || options.outline) return showStep(api, address, options);
  present(options, await ask(api, "get_trace", { trace_id: traceId }), renderTrace);
}

export function addShow(program: Command): void {
  const exclusive = (flags: string, description: string, ...others: string[]): Option =>
    new Option(flags, description).conflicts(others);
  queryCommand(program, "show", "print a run's steps, or what the model saw at one")
    .argument("[trace]", TRACE, "latest")
    .argument("[step]", `${STEP} (the options below default to that)`, filled)
    .option("--outline", "a line for each block of the step")
    .addOption(exclusive("--raw", "the exact bytes of the step's request", "json", "outline"))
    .addOption(exclusive("--raw-response", "the exact bytes of its response", "json", "outline", "raw"))
    .action(show);
}

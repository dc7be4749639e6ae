import { type Command, Option } from "commander";
import { Api, route } from "../api/client.ts";
import { readAll } from "../api/pages.ts";
import type { StepContext, Trace } from "../api/results.ts";
import { traceRoute } from "../api/trace-name.ts";
import { present } from "../output/present.ts";
import { renderStep } from "../output/step.ts";
import { renderTrace } from "../output/trace.ts";
import { inertLines } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  outline?: boolean;
  raw?: boolean;
  rawResponse?: boolean;
}

async function printBytes(api: Api, path: string): Promise<void> {
  const { body } = await api.bytes(path);
  if (process.stdout.isTTY) console.log(inertLines(new TextDecoder().decode(body)));
  else process.stdout.write(body);
}

async function show(name: string, step: string | undefined, options: Options): Promise<void> {
  const api = new Api(options);
  const { outline, raw, rawResponse } = options;
  const trace = await traceRoute(api, name);
  const path = trace + route`/steps/${step ?? "latest"}`;
  if (raw || rawResponse) return printBytes(api, `${path}/${raw ? "request" : "response"}`);
  if (step === undefined && !outline) {
    const whole = await readAll<Trace>(api, { path: trace }, "metadata", "agents", "tags", "gaps", "steps");
    return present(options, whole, renderTrace);
  }
  const query = { path, args: { view: outline ? "outline" : "messages" } };
  const lists = ["blocks", "tool_calls", "model_call.params", "model_call.messages"];
  present(options, await readAll<StepContext>(api, query, ...lists), renderStep);
}

export function addShow(program: Command): void {
  const only = (flags: string, description: string, ...others: string[]): Option =>
    new Option(flags, description).conflicts(others);
  queryCommand(program, "show", "print a run's steps, or what the model saw at one")
    .argument("[trace]", TRACE, "latest")
    .argument("[step]", `${STEP} (the options below default to that)`, filled)
    .option("--outline", "a line for each block of the step")
    .addOption(only("--raw", "the exact bytes of the step's request", "json", "outline"))
    .addOption(only("--raw-response", "the exact bytes of its response", "json", "outline", "raw"))
    .action(show);
}

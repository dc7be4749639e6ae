import type { Command } from "commander";
import { projectPath } from "../../worker/links.ts";
import { askOnce } from "../api/ask.ts";
import { Api } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { note, printJson } from "../output/present.ts";
import { inert, UserError } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

async function addressOf(api: Api, name: string | undefined, step: string | undefined): Promise<string> {
  if (name === undefined) return api.url + (api.project === undefined ? "/" : projectPath(api.project));
  const traceId = await findTraceId(api, name);
  const { viewer_url: url } =
    step === undefined
      ? await askOnce(api, "get_trace", { trace_id: traceId })
      : await askOnce(api, "get_step_context", { trace_id: traceId, step_index: step, view: "outline" });
  if (!url || !/^https?:\/\//.test(url)) throw new UserError(`${api.url} named no page for it. Upgrade the service.`);
  return url;
}

export function addView(program: Command): void {
  queryCommand(program, "view", "open the viewer, at a trace or a step")
    .argument("[trace]", TRACE)
    .argument("[step]", STEP, filled)
    .option("--no-open", "only print the address")
    .action(async (name: string | undefined, step: string | undefined, options: QueryOptions & { open: boolean }) => {
      const url = await addressOf(new Api(options), name, step);
      if (options.json) return printJson({ viewer_url: url });
      console.log(inert(url));
      if (!options.open || !process.stdout.isTTY) return;
      const { default: open } = await import("open");
      await open(url).catch(() => note("No browser could be opened."));
    });
}

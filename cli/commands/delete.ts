import type { Command } from "commander";
import { plural } from "../../worker/numbers.ts";
import { Api, route } from "../api/client.ts";
import { findTrace } from "../api/trace-name.ts";
import { present } from "../output/present.ts";
import { confirm } from "../terminal.ts";
import { queryCommand, type QueryOptions, TRACE } from "./options.ts";

interface Erasure {
  trace_id: string;
  project: string;
  complete: boolean;
}

export function addDelete(program: Command): void {
  queryCommand(program, "delete", "erase a trace for good")
    .argument("<trace>", TRACE)
    .option("-y, --yes", "do not ask, even if it is not named by its whole id")
    .action(async (name: string, options: QueryOptions & { yes?: boolean }) => {
      const api = new Api(options);
      const { trace_id: id, step_count: steps } = await findTrace(api, name);
      if (id !== name && !options.yes) await confirm(`erase the trace ${id} (${plural(steps, "step")}) for good`);
      const erasure = await api.json<Erasure>(route`/traces/${id}`, { method: "DELETE" });
      present(options, erasure, (erased) => [
        `Erased ${erased.trace_id} from the project ${erased.project}.`,
        !erased.complete && "It is unreadable now, and the service is still deleting its content.",
      ]);
    });
}

import type { Trace } from "../types.ts";

/** A tool that has started. The first of these to be called counts. */
export interface ToolRun {
  returned(this: void, result: unknown): void;
  threw(this: void, error: unknown): void;
}

/** Records a tool that a framework runs, where its start and its end are seen apart. */
export function startToolRun(trace: Trace, name: string, input: unknown, toolCallId: string | undefined): ToolRun {
  let run!: ToolRun;
  const outcome = new Promise((resolve, reject) => {
    run = { returned: resolve, threw: reject };
  });
  // `trace.tool` times and records a function, so it is given one that lasts as long as the framework's run.
  const standIn = trace.tool(name, (_args: unknown, _context: unknown) => outcome);
  // The second argument is left out of the record only when the first is an object.
  const args = typeof input === "object" ? input : { input };
  standIn(args, { toolCallId }).catch(() => {
    // The framework has the error already.
  });
  return run;
}

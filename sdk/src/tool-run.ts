import type { Trace } from "./types.ts";

/** A tool that has started. The first of these to be called counts. */
export interface ToolRun {
  returned(this: void, result: unknown): void;
  threw(this: void, error: unknown): void;
}

/** Records a tool that a framework runs, where its start and its end are seen apart. */
export function startToolRun(trace: Trace, name: string, input: unknown, toolCallId: string | undefined): ToolRun {
  let run!: ToolRun;
  const outcome = new Promise((returned, threw) => (run = { returned, threw }));
  // Only after an object is the second argument left out of the recorded arguments.
  const args = typeof input === "object" ? input : { input };
  trace
    .tool(name, (_args: unknown, _context: unknown) => outcome)(args, { toolCallId })
    // The framework has the error already.
    .catch(() => {});
  return run;
}

import { readFileSync } from "node:fs";
import { getSystemErrorMap } from "node:util";
import { UserError } from "./terminal.ts";

/** Node's own message does not always name the file. */
export function fileError(error: unknown, what: string): unknown {
  const reason = getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1];
  return reason ? new UserError(`${what}: ${reason}.`) : error;
}

export function readJsonFile(path: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch (error) {
    if (error instanceof SyntaxError) throw new UserError(`${path} is not JSON: ${error.message}`);
    throw fileError(error, `${path} cannot be read`);
  }
}

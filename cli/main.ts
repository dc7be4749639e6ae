import { Command, InvalidArgumentError } from "commander";
import manifest from "../package.json" with { type: "json" };
import { serve } from "./serve.ts";
import { UserError } from "./terminal.ts";

function port(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number up to 65535, or 0 for any free port.");
}

const program = new Command("ctxtrail")
  .description(manifest.description)
  .version(manifest.version)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

program
  .command("serve")
  .description("run the service on this machine")
  .option("--port <number>", "the port on 127.0.0.1", port, 8742)
  .option("--data <folder>", "where all local state is kept", ".ctxtrail")
  .option("--no-sample", "do not run the sample agent on a new store")
  .option("--once", "exit after the sample")
  .action(serve);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`ctxtrail: ${error.message}`);
  process.exitCode = 1;
}

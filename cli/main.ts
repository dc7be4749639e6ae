import { Command, InvalidArgumentError, Option } from "commander";
import manifest from "../package.json" with { type: "json" };
import { deploy } from "./deploy/deploy.ts";
import { serve } from "./serve.ts";
import { UserError } from "./terminal.ts";

function port(text: string): number {
  if (/^\d+$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number up to 65535, or 0 for any free port.");
}

const config = new Option("--config <file>", "your own copy of wrangler.toml");

const program = new Command("ctxtrail")
  .description(manifest.description)
  .version(manifest.version)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));

program
  .command("serve")
  .description("run the service on this machine")
  .addOption(config)
  .option("--port <number>", "the port on 127.0.0.1", port, 8742)
  .option("--data <folder>", "where all local state is kept", ".ctxtrail")
  .option("--no-sample", "do not run the sample agent on a new store")
  .option("--once", "exit after the sample")
  .action(serve);

program
  .command("deploy")
  .description("deploy or upgrade the service in your Cloudflare account")
  .addOption(config)
  .option("--dry-run", "check the configuration and build the Worker, offline")
  .option("--replace-owner-key", "replace the owner's key if the service has one")
  .action(deploy);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof UserError)) throw error;
  console.error(`ctxtrail: ${error.message}`);
  process.exitCode = 1;
}

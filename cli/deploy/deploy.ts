import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { withAnalysisQueue } from "../analysis-queue.ts";
import { type Config, readConfig } from "../config.ts";
import { OWNER_SECRET, ownerKeyFromEnvironment } from "../owner-key.ts";
import { interruption, UserError } from "../terminal.ts";
import { type Account, openAccount } from "./account.ts";
import { withPlainMigrations } from "./migrations.ts";
import { setOwnerKey } from "./secret.ts";
import { withSafeDefaults } from "./settings.ts";
import { prepareDatabases, withNames, withNamespaceIds } from "./storage.ts";
import { upload } from "./upload.ts";

export interface DeployOptions {
  config?: string;
  dryRun?: boolean;
  replaceOwnerKey?: boolean;
}

function printNextSteps(url: string | undefined): void {
  const post = (path: string, body: object): string =>
    `curl ${url ?? "URL"}${path} -H "Authorization: Bearer $${OWNER_SECRET}" \\\n       --json '${JSON.stringify(body)}'`;
  console.log(`
ctxtrail is deployed${url ? ` at ${url}` : ". URL below stands for the address of your route."}

With the owner's key in ${OWNER_SECRET}:
1. Make a project:
     ${post("/v1/projects", { name: "support" })}
2. Make a key for your agent. Its SDK takes the key as CTXTRAIL_KEY, and the URL as CTXTRAIL_URL:
     ${post("/v1/keys", { name: "agent", project: "support", role: "ingest" })}
3. Make another with the role "read". Paste ${url ?? "URL"}/mcp into an MCP client, and sign in with that key.`);
}

async function dryRun(account: Account, config: Config): Promise<void> {
  await account.run({
    args: ["deploy", "--dry-run"],
    attached: true,
    failure: "The Worker could not be built. Fix what wrangler reports above.",
  });
  const databases = config.d1_databases.map(({ binding }) => binding).join(", ");
  console.log(`\nNothing was changed. A real run migrates ${databases}, and then deploys the Worker ${config.name}.`);
}

export async function deploy(options: DeployOptions): Promise<void> {
  const config = withSafeDefaults(withNames(withAnalysisQueue(readConfig(options.config))));
  if (config.vars?.[OWNER_SECRET] !== undefined)
    throw new UserError(`Remove ${OWNER_SECRET} from [vars], where it is not secret, and set it in the environment.`);
  const key = ownerKeyFromEnvironment();
  if (config.preview_urls === true)
    console.error("preview_urls is on, so each old version stays public, and takes the owner's key that it had.");

  const { signal } = interruption();
  const scratch = mkdtempSync(join(tmpdir(), "ctxtrail-deploy-"));
  const configFile = join(scratch, "wrangler.json");
  const account = openAccount(configFile, signal);
  try {
    writeFileSync(configFile, JSON.stringify(config));
    if (options.dryRun) return await dryRun(account, config);
    console.log("Looking at the Cloudflare account…");
    const configWithIds = await withNamespaceIds(account, config);
    writeFileSync(configFile, JSON.stringify(withPlainMigrations(configWithIds, join(scratch, "migrations"))));
    await prepareDatabases(account, config);
    const url = await upload(account, join(scratch, "output.jsonl"));
    await setOwnerKey(account, key, options.replaceOwnerKey ?? false);
    printNextSteps(url);
  } catch (error) {
    throw signal.aborted ? new UserError("The deploy was interrupted. Run this again to finish it.") : error;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

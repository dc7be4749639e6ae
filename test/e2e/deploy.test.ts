import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { afterAll, expect, test } from "vitest";
import { type CloudflareApi, mockCloudflare } from "../support/cloudflare-api.ts";

const CONFIG = readFileSync("wrangler.toml", "utf8");
const RELEASED_CONFIG = readFileSync("test/support/wrangler-0.1.0.toml", "utf8");
const SECOND_DATABASE = '\n[[d1_databases]]\nbinding = "DB_ARCHIVE"\n';
const MIGRATIONS = readdirSync("migrations").toSorted();
const GIVEN_KEY = "the-owner's $key from the environment";
const SAFE_SETTINGS = {
  previews_enabled: false,
  limits: { cpu_ms: 30_000 },
  observability: { enabled: true, redact_query_string: true, logs: { invocation_logs: false } },
};
const COMMAND = [process.execPath, resolve("dist/cli.js"), "deploy"];

const folder = mkdtempSync(join(tmpdir(), "ctxtrail-deploy-test-"));
afterAll(() => rmSync(folder, { recursive: true }));

interface Run {
  args?: string[];
  env?: Record<string, string>;
  /** The text of the user's own wrangler.toml. */
  config?: string | Buffer;
  command?: string[];
}

/** Runs in an empty home with a bare environment, so that no real login can be found. */
async function deploy(api: CloudflareApi, { args = [], env, config, command = COMMAND }: Run = {}) {
  const home = mkdtempSync(join(folder, "home-"));
  if (config) writeFileSync(join(home, "mine.toml"), config);
  const [program, ...rest] = [...command, ...args, ...(config ? ["--config", "mine.toml"] : [])];
  const child = spawn(program!, rest, {
    cwd: home,
    env: {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      NODE_COMPILE_CACHE: join(folder, "compiled"),
      ...api.env,
      ...env,
    },
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const [status] = await once(child, "close");

  expect(api.state.strays, output).toEqual([]);
  expect(readFileSync("wrangler.toml", "utf8")).toBe(CONFIG);
  if (config) expect(readFileSync(join(home, "mine.toml"))).toEqual(Buffer.from(config));
  const key = api.state.secrets.CTXTRAIL_ADMIN_KEY;
  const files = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(files.filter((file) => key && readFileSync(join(file.parentPath, file.name)).includes(key))).toEqual([]);
  return { status, output };
}

test.concurrent("a first deploy sets everything up, and an upgrade migrates first and keeps the key", async () => {
  using api = await mockCloudflare();
  const { state } = api;

  const first = await deploy(api);
  expect(first.status, first.output).toBe(0);
  const key = state.secrets.CTXTRAIL_ADMIN_KEY!;
  expect(key).toMatch(/^ctx_owner_.{32}$/);
  expect(first.output.split(key)).toHaveLength(2);
  expect(first.output).toContain("Paste https://ctxtrail.team.workers.dev/mcp into an MCP client");
  expect(state.uploads.map(({ migrated }) => migrated)).toEqual([{ DB: MIGRATIONS }]);
  expect(state.settings).toEqual(SAFE_SETTINGS);
  expect(state.queues).toMatchObject([{ queue_name: "ctxtrail-analysis", consumers: [{ script: "ctxtrail" }] }]);

  const upgrade = await deploy(api, { config: CONFIG + SECOND_DATABASE, env: { CTXTRAIL_ADMIN_KEY: GIVEN_KEY } });
  expect(upgrade.status, upgrade.output).toBe(0);
  expect(state.uploads[1]?.migrated).toEqual({ DB: MIGRATIONS, DB_ARCHIVE: MIGRATIONS });
  expect(state.uploads[1]?.bindings).toEqual(expect.arrayContaining(state.uploads[0]!.bindings));
  expect(state.databases.map(({ name }) => name)).toEqual(["ctxtrail", "ctxtrail-db-archive"]);
  expect(state.secrets).toEqual({ CTXTRAIL_ADMIN_KEY: key });
  expect(upgrade.output).toContain("keeps the owner's key");
  expect(upgrade.output).not.toContain("ctx_owner_");
});

// wrangler uploads to a Worker that exists by another route than to a new one.
test.concurrent.for([0, 1])("the free plan is refused with the reason, after %i earlier deploys", async (earlier) => {
  using api = await mockCloudflare();
  const { state } = api;
  state.isFreePlan = true;
  if (earlier > 0) state.uploads.push({ bindings: [], migrated: {} });

  expect(await deploy(api, { config: RELEASED_CONFIG })).toEqual({
    status: 1,
    output: expect.stringMatching(/ctxtrail: .*Workers Free plan.*Switch to Workers Paid/),
  });
  expect([state.uploads.length, state.secrets]).toEqual([earlier, {}]);
});

test.concurrent("each run finishes what a failed one left", async () => {
  using api = await mockCloudflare();
  const { state } = api;

  state.refuse = (call) => call.endsWith("/query");
  const unmigrated = await deploy(api);
  expect(unmigrated).toEqual({ status: 1, output: expect.stringContaining("ctxtrail: DB could not be migrated") });
  expect(state.uploads).toEqual([]);

  state.refuse = (call) => /^PUT .*scripts\/ctxtrail$/.test(call);
  const unsent = await deploy(api);
  expect(unsent).toEqual({ status: 1, output: expect.stringContaining("ctxtrail: The Worker could not be deployed") });
  expect([state.databases.length, state.buckets.length, state.namespaces.length]).toEqual([1, 1, 1]);

  state.refuse = undefined;
  const finished = await deploy(api, { env: { CTXTRAIL_ADMIN_KEY: GIVEN_KEY, WRANGLER_LOG: "debug" } });
  expect(finished.status, finished.output).toBe(0);
  expect(state.uploads).toEqual([
    {
      migrated: { DB: MIGRATIONS },
      bindings: expect.arrayContaining([
        expect.objectContaining({ name: "CONTENT", bucket_name: state.buckets[0] }),
        expect.objectContaining({ name: "OAUTH_KV", namespace_id: state.namespaces[0]?.id }),
      ]),
    },
  ]);
  expect(state.secrets).toEqual({ CTXTRAIL_ADMIN_KEY: GIVEN_KEY });
  expect(finished.output).not.toContain(GIVEN_KEY);
});

test.concurrent("the owner's key survives a failed listing, and is replaced only on request", async () => {
  using api = await mockCloudflare();
  const { state } = api;
  state.uploads.push({ bindings: [], migrated: {} });
  state.secrets.CTXTRAIL_ADMIN_KEY = GIVEN_KEY;

  // wrangler lists the secrets too, before it uploads.
  state.refuse = (call) => /^GET .*secrets$/.test(call) && state.uploads.length > 1;
  const unlisted = await deploy(api);
  expect(unlisted).toEqual({ status: 1, output: expect.stringContaining("the owner's key was left alone") });
  expect(state.secrets).toEqual({ CTXTRAIL_ADMIN_KEY: GIVEN_KEY });

  state.refuse = undefined;
  state.settings = {};
  // A file that is silent about preview URLs, where the old key would still work, copied by Windows PowerShell's `>`.
  const config = Buffer.from(`\uFEFF${RELEASED_CONFIG}`, "utf16le");
  const replaced = await deploy(api, { args: ["--replace-owner-key"], config });
  expect(replaced.status, replaced.output).toBe(0);
  expect(state.secrets).toEqual({ CTXTRAIL_ADMIN_KEY: /ctx_owner_\S+/.exec(replaced.output)![0] });
  expect(state.settings).toEqual(SAFE_SETTINGS);
});

test.concurrent("with no account, a dry run passes and a real one says how to log in", async () => {
  using api = await mockCloudflare();
  const env = { CLOUDFLARE_API_TOKEN: "", CLOUDFLARE_ACCOUNT_ID: "", npm_config_update_notifier: "false" };
  const command = ["npm", "--prefix", resolve("."), "run", "deploy", "--"];

  const dry = await deploy(api, { command, env, args: ["--dry-run"], config: CONFIG + SECOND_DATABASE });
  expect(dry).toEqual({ status: 0, output: expect.stringMatching(/Total Upload[^]*migrates DB, DB_ARCHIVE,/) });

  const real = await deploy(api, { env, config: `preview_urls = true\n${RELEASED_CONFIG}` });
  expect(real.output).toContain("each old version stays public");
  expect(real).toEqual({ status: 1, output: expect.stringContaining("ctxtrail: You are not logged in") });
});

test.concurrent.for<[string, Run]>([
  ["missing.toml cannot be read", { args: ["--config", "missing.toml"] }],
  ['needs an entry with binding = "DB"', { config: CONFIG.replace('"DB"', '"MAIN"') }],
  ["keep one file for each deployment", { config: `${CONFIG}\n[env.staging]\n` }],
  ["Remove CTXTRAIL_ADMIN_KEY from [vars]", { config: `${CONFIG}\n[vars]\nCTXTRAIL_ADMIN_KEY = "${GIVEN_KEY}"\n` }],
  ["must hold at least 24", { env: { CTXTRAIL_ADMIN_KEY: "short" } }],
])("bad input is refused before anything is made: %s", async ([message, run]) => {
  using api = await mockCloudflare();
  expect(await deploy(api, run)).toEqual({ status: 1, output: expect.stringContaining(message) });
  expect(api.state.databases).toEqual([]);
});

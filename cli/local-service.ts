// Runs the Worker under `wrangler dev`, with all its state in one folder.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { parse } from "smol-toml";
import { UserError } from "./terminal.ts";
import { packageRoot, startWrangler, type Wrangler } from "./wrangler.ts";

const HOST = "127.0.0.1";
const KEY_LENGTH = 24;

export interface OwnerKey {
  key: string;
  /** Where it is kept. Undefined if it came from the environment. */
  file?: string;
}

export function prepareFolder(data: string): void {
  try {
    const isNew = mkdirSync(data, { recursive: true, mode: 0o700 }) !== undefined;
    // A folder that was there already may hold the user's own files.
    const ignored = isNew
      ? "*"
      : ["owner-key", "wrangler.json", ".dev.vars", ".wrangler", "state", "logs", ".gitignore"]
          .map((name) => `/${name}`)
          .join("\n");
    if (!existsSync(join(data, ".gitignore"))) writeFileSync(join(data, ".gitignore"), `${ignored}\n`);
  } catch (error) {
    throw new UserError(
      `${data} cannot be used as the data folder (${(error as NodeJS.ErrnoException).code}). Name another with --data.`,
    );
  }
}

export function ownerKey(data: string): OwnerKey {
  const given = process.env.CTXTRAIL_ADMIN_KEY?.trim();
  const file = given ? undefined : join(data, "owner-key");
  if (file && !existsSync(file))
    writeFileSync(file, `ctx_owner_${randomBytes(24).toString("base64url")}\n`, { mode: 0o600 });
  const key = given || readFileSync(file!, "utf8").trim();
  if (key.length >= KEY_LENGTH && /^[ -~]+$/.test(key)) return { key, file };
  throw new UserError(
    `${file ?? "CTXTRAIL_ADMIN_KEY"} must hold at least ${KEY_LENGTH} ASCII characters. Remove it to have a key made.`,
  );
}

async function checkPort(port: number): Promise<void> {
  const probe = createServer().listen(port, HOST);
  await once(probe, "listening").catch((error: NodeJS.ErrnoException) => {
    throw new UserError(
      `Port ${port} ${error.code === "EADDRINUSE" ? "is in use" : `cannot be opened (${error.code})`}. Choose another with --port.`,
    );
  });
  await once(probe.close(), "close");
}

/** wrangler keeps its scratch files beside its configuration, so a copy of that goes into the data folder. */
function writeConfiguration(data: string, key: string): void {
  const config = parse(readFileSync(join(packageRoot, "wrangler.toml"), "utf8"));
  const databases = config.d1_databases as object[];
  const settings = Object.entries(process.env).filter(([name]) => /^CTXTRAIL_(?!URL$|KEY$)/.test(name));
  const local = {
    ...config,
    main: join(packageRoot, config.main as string),
    d1_databases: databases.map((database) => ({ ...database, migrations_dir: join(packageRoot, "migrations") })),
    vars: { ...(config.vars as object), ...Object.fromEntries(settings), CTXTRAIL_ADMIN_KEY: key },
  };
  writeFileSync(join(data, "wrangler.json"), JSON.stringify(local, null, 2), { mode: 0o600 });
}

export interface LocalService {
  url: string;
  wrangler: Wrangler;
}

/** Migrates the store and starts the service. Aborting `signal` stops whichever is running. */
export async function startLocalService(
  data: string,
  port: number,
  key: string,
  signal: AbortSignal,
): Promise<LocalService> {
  await checkPort(port);
  writeConfiguration(data, key);
  const start = (...args: string[]): Wrangler => {
    signal.throwIfAborted();
    const logs = join(data, "logs");
    const wrangler = startWrangler(
      [...args, "--config", join(data, "wrangler.json"), "--local", "--persist-to", join(data, "state")],
      data,
      {
        WRANGLER_LOG_PATH: logs,
        WRANGLER_WRITE_LOGS: "false",
        WRANGLER_REGISTRY_PATH: join(data, ".wrangler", "registry"),
      },
    );
    signal.addEventListener("abort", () => wrangler.process.kill("SIGTERM"));
    return wrangler;
  };

  const migration = start("d1", "migrations", "apply", "DB");
  if ((await migration.done) !== 0) throw new UserError(`The store could not be migrated.\n${migration.output()}`);

  const wrangler = start("dev", "--ip", HOST, "--port", String(port), "--inspector-port", "0", "--log-level", "warn");
  const ready = new Promise<number>((resolve) =>
    wrangler.process.on("message", (message: string) => {
      const said = JSON.parse(message) as { event: string; port: number };
      if (said.event === "DEV_SERVER_READY") resolve(said.port);
    }),
  );
  const opened = await Promise.race([ready, wrangler.done.then(() => undefined)]);
  if (opened === undefined) throw new UserError(`wrangler dev did not start.\n${wrangler.output()}`);
  return { url: `http://${HOST}:${opened}`, wrangler };
}

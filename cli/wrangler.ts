import { type ChildProcess, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** The package's folder. This code runs as dist/cli.js. */
export const packageRoot = dirname(dirname(fileURLToPath(import.meta.url)));

/** Keeps wrangler from calling outside hosts, and from serving its storage explorer, which has no sign-in. */
const QUIET = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_NO_SKILLS_UPDATE_PROMPTS: "true",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  X_LOCAL_EXPLORER: "false",
  X_LOCAL_OBSERVABILITY: "false",
};

/** Overrides the user's settings that would log a secret, garble a JSON answer or pick other bindings. */
const PREDICTABLE = {
  WRANGLER_LOG: "log",
  WRANGLER_WRITE_LOGS: "false",
  CLOUDFLARE_ENV: "",
};

const KEPT_CHARACTERS = 8000;

export interface WranglerOptions {
  /** Aborting it stops wrangler. */
  signal?: AbortSignal;
  env?: Record<string, string | undefined>;
  /** Written to its standard input. */
  input?: string;
  /** Gives it our terminal, so that it can ask questions. Its output is then not kept. */
  attached?: boolean;
}

export interface Wrangler {
  process: ChildProcess;
  /** The end of what it has printed. */
  output(): string;
  /** Its exit status. */
  done: Promise<number>;
}

export function startWrangler(args: string[], cwd: string, options: WranglerOptions = {}): Wrangler {
  const { signal, env, input, attached } = options;
  signal?.throwIfAborted();
  // Not its bin script, which runs this file in a second process and loses signals on the way.
  const entry = join(
    dirname(createRequire(import.meta.url).resolve("wrangler/package.json")),
    "wrangler-dist",
    "cli.js",
  );
  const child = spawn(process.execPath, ["--no-warnings", entry, ...args], {
    cwd,
    env: { ...process.env, ...QUIET, ...PREDICTABLE, ...env },
    stdio: attached ? ["inherit", "inherit", "inherit", "ipc"] : ["pipe", "pipe", "pipe", "ipc"],
  });
  const stop = (): void => {
    child.kill("SIGTERM");
  };
  signal?.addEventListener("abort", stop);
  child.on("exit", () => signal?.removeEventListener("abort", stop));
  // The write fails if wrangler exits before it reads. Its exit status reports that better than a broken pipe does.
  child.stdin?.on("error", () => {});
  child.stdin?.end(input);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream?.setEncoding("utf8").on("data", (text: string) => {
      output = (output + text).slice(-KEPT_CHARACTERS);
    });
  }
  return {
    process: child,
    output: () => output.trim(),
    done: new Promise((resolve) => child.on("exit", (code) => resolve(code ?? 1))),
  };
}

// Runs on Node 20: finds or installs the newer Node that wrangler needs, and runs programs under it.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { constants } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = dirname(dirname(fileURLToPath(import.meta.url)));

/** @returns {string} The path of a Node 22.19 or later. */
export function suitableNode() {
  const [major = 0, minor = 0] = process.versions.node.split(".").map(Number);
  if (major >= 24 || (major === 22 && minor >= 19)) return process.execPath;

  const prefix = join(root, ".toolchain", "node");
  const node = join(prefix, process.platform === "win32" ? "node.exe" : "bin/node");
  if (existsSync(node)) return node;

  console.error(`Node ${process.versions.node} is too old for wrangler. Installing Node 24 into ${prefix}`);
  mkdirSync(dirname(prefix), { recursive: true });
  const install = spawnSync("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "nodejs=24"], {
    stdio: ["ignore", "ignore", "inherit"],
  });
  if (install.status === 0) return node;
  console.error(
    `${install.error ? "micromamba was not found" : "micromamba failed"}, so Node was not installed. ` +
      "Install Node 24 (or 22.19 or later) from https://nodejs.org and run this again.",
  );
  process.exit(1);
}

/**
 * Runs a program with `node` first on its PATH, passing signals on to it. Exits with its status if that is not 0.
 * @param {string} node
 * @param {string} program
 * @param {string[]} args
 * @param {import("node:child_process").SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export async function run(node, program, args, options = {}) {
  const PATH = [dirname(node), join(root, "node_modules", ".bin"), process.env.PATH].join(delimiter);
  const child = spawn(program, args, {
    stdio: "inherit",
    shell: process.platform === "win32" && program !== node,
    ...options,
    env: { ...process.env, PATH, ...options.env },
  });
  const signals = /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"]);
  const forward = (/** @type {NodeJS.Signals} */ signal) => void child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  /** @type {number} */
  const status = await new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGTERM"]));
  });
  for (const signal of signals) process.off(signal, forward);
  if (status !== 0) process.exit(status);
}

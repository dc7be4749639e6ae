// Compiles the SDK into sdk/dist, and again into sdk/dist/cjs for loaders that cannot require an ES module.
// Each source stays a module of its own, so the entries share their state and a bundler takes only what is used.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { findUnsafeNames, isInternal, shortenNames } from "./shorten-names.mjs";
import { root, run } from "./toolchain.mjs";

const sdk = join(root, "sdk");
const dist = join(sdk, "dist");

/** @type {(folder: string) => string[]} */
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => statSync(join(folder, file)).isFile());

/**
 * Says why any of `names` is not safe to shorten, judging by every file that the compiler reads for the SDK. Those
 * include the declarations of the language, the Web APIs and Node.
 *
 * @param {string[]} names
 * @returns {string[]}
 */
export function checkInternalNames(names) {
  const tsc = join(root, "node_modules", "typescript", "bin", "tsc");
  const listing = execFileSync(process.execPath, [tsc, "--project", sdk, "--listFilesOnly"], { encoding: "utf8" });
  const internalFiles = new Map();
  const outsideFiles = new Map();
  for (const path of listing.trim().split(/\r?\n/)) {
    const files = isInternal(relative(join(sdk, "src"), path)) ? internalFiles : outsideFiles;
    files.set(relative(root, path), readFileSync(path, "utf8"));
  }
  return findUnsafeNames(names, internalFiles, outsideFiles);
}

/** @returns {Promise<void>} */
export async function buildSdk() {
  /** @type {string[]} */
  const names = JSON.parse(readFileSync(join(sdk, "internal-names.json"), "utf8"));
  const problems = checkInternalNames(names);
  if (problems.length > 0) throw new Error(`sdk/internal-names.json cannot be used:\n${problems.join("\n")}`);

  // tsc writes elsewhere, so that a program that loads sdk/dist meanwhile never gets long and short names mixed.
  const compiled = mkdtempSync(join(tmpdir(), "ctxtrail-sdk-"));
  // A failing `run` ends the process, which would skip a `finally`.
  process.once("exit", () => rmSync(compiled, { recursive: true }));
  await run(process.execPath, "tsc", ["--project", join(sdk, "tsconfig.json"), "--outDir", compiled]);
  await run(process.execPath, "tsc", ["--project", join(sdk, "tsconfig.cjs.json"), "--outDir", join(compiled, "cjs")]);
  writeFileSync(join(compiled, "cjs", "package.json"), '{ "type": "commonjs" }\n');

  const files = filesIn(compiled);
  for (const file of files) {
    const text = readFileSync(join(compiled, file), "utf8");
    mkdirSync(dirname(join(dist, file)), { recursive: true });
    writeFileSync(join(dist, file), isInternal(file) && file.endsWith(".js") ? shortenNames(text, names) : text);
  }
  // The output of a source that is gone would be packed. Emptying the folder first would fail its readers.
  for (const file of filesIn(dist)) {
    if (!files.includes(file)) rmSync(join(dist, file), { force: true });
  }
}

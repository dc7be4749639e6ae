// Builds sdk/dist and dist/cli.js, unless they are newer than their sources. wrangler bundles the Worker itself.
import { existsSync, readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { root, run } from "./toolchain.mjs";

const cli = join(root, "dist", "cli.js");
const sources = ["cli", "sdk/src"].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true, encoding: "utf8" }).map((file) => join(root, folder, file)),
);
const changedAt = Math.max(...[...sources, join(root, "package.json")].map((file) => statSync(file).mtimeMs));

if (!existsSync(cli) || !existsSync(join(root, "sdk", "dist")) || statSync(cli).mtimeMs < changedAt) {
  await run(process.execPath, "tsc", ["--project", join(root, "sdk")]);
  // Renamed into place, so that a service starting beside this build never reads half a file.
  const draft = `${cli}.${process.pid}`;
  await build({
    entryPoints: [join(root, "cli", "main.ts")],
    outfile: draft,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
  });
  renameSync(draft, cli);
}

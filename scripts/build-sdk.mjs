// Compiles the SDK into sdk/dist, and again into sdk/dist/cjs for loaders that cannot require an ES module.
import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root, run } from "./toolchain.mjs";

const [sdk, dist] = [join(root, "sdk"), join(root, "sdk", "dist")];

/** @returns {Promise<void>} */
export async function buildSdk() {
  for (const project of ["tsconfig.json", "tsconfig.cjs.json"])
    await run(process.execPath, "tsc", ["--project", join(sdk, project)]);
  writeFileSync(join(dist, "cjs", "package.json"), '{ "type": "commonjs" }\n');

  // tsc leaves the output of a source that is gone, and it would be packed. Emptying the folder would fail its readers.
  for (const file of readdirSync(dist, { recursive: true, encoding: "utf8" })) {
    const [, name] = /^(?:cjs[\\/])?(.+)\.(?:js|d\.ts)$/.exec(file) ?? [];
    if (name && !existsSync(join(sdk, "src", `${name}.ts`))) rmSync(join(dist, file), { force: true });
  }
}

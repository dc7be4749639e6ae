// An esbuild plugin that runs a module during the build, and bundles what it exports as JSON in its place.
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";
import { build } from "esbuild";

/** @type {(path: string) => Promise<object>} */
export async function exportsOf(path) {
  // A git install builds on any Node from 20 on. Such a Node reads no TypeScript, and refuses an ES module that so much
  // as imports a newer function, such as zlib's for zstd. As CommonJS, a function is missed only if it is called.
  const { outputFiles } = await build({
    entryPoints: [path],
    bundle: true,
    write: false,
    platform: "node",
    format: "cjs",
    target: `node${process.versions.node}`,
  });
  const code = outputFiles.map(({ text }) => text).join("");
  const module = { exports: {} };
  compileFunction(code, ["module", "require"], { filename: `${path} (bundled)` })(module, createRequire(path));
  return module.exports;
}

/** @type {(filter: RegExp) => import("esbuild").Plugin} `filter` matches the paths of the modules to run. */
export const precompute = (filter) => ({
  name: "precompute",
  setup(bundler) {
    bundler.onLoad({ filter }, async ({ path }) => {
      const values = Object.entries(await exportsOf(path));
      return { contents: values.map(([name, value]) => `export const ${name} = ${JSON.stringify(value)};`).join("\n") };
    });
  },
});

import { build } from "esbuild";

/** Bundles for the edge: a Node built-in is an error. */
export async function bundle(options) {
  const { outputFiles, warnings } = await build({
    bundle: true,
    write: false,
    format: "esm",
    platform: "browser",
    conditions: ["workerd"],
    logLevel: "silent",
    ...options,
  });
  return { script: outputFiles[0].text, warnings };
}

/** A Worker from before Node's APIs were on by default. */
export const edgeWorker = (name, script) => ({
  name,
  modules: true,
  script,
  compatibilityDate: "2025-01-01",
  serviceBindings: { CTXTRAIL: "ctxtrail" },
});

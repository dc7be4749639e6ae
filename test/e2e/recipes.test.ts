import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bundle } from "../support/bundle.ts";
import { startProvider } from "../support/provider.ts";
import { useService } from "../support/service.ts";

const service = useService();
const run = promisify(execFile);

const page = readFileSync("docs/recipes.md", "utf8");
const blocks = (language) =>
  [...page.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);

/** The one host package that a recipe imports and that is not installed. */
const VERCEL = 'declare module "@vercel/functions" { export function waitUntil(promise: Promise<unknown>): void; }';

const project = mkdtempSync(join(tmpdir(), "ctxtrail-recipes-"));
beforeAll(() => symlinkSync(resolve("node_modules"), join(project, "node_modules"), "junction"));
afterAll(() => rmSync(project, { recursive: true }));

test.each([
  ["Node", false, { lib: ["esnext", "dom"], types: ["node"] }],
  ["Workers", true, { lib: ["esnext"], types: ["@cloudflare/workers-types"] }],
])("the TypeScript recipes for %s type-check against the real packages", async (host, onWorkers, environment) => {
  const recipes = blocks("ts").filter((code) => /: (Fetcher|Ai)\b/.test(code) === onWorkers);
  expect(recipes).not.toEqual([]);
  const files = Object.fromEntries(recipes.map((code, at) => [`${host}-${at}.mts`, code]));
  files["hosts.d.ts"] = VERCEL;
  const compilerOptions = { ...environment, module: "nodenext", strict: true, skipLibCheck: true, noEmit: true };
  files["tsconfig.json"] = JSON.stringify({ compilerOptions, files: Object.keys(files) });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(project, name), text);
  const tsc = resolve("node_modules/typescript/bin/tsc");
  expect(await run(process.execPath, [tsc, "--project", project]).catch((error) => error.stdout)).toEqual({
    stdout: "",
    stderr: "",
  });
});

test.each([
  ["ai", ["gatewayFetch", "wrapTools"]],
  ["aws", ["wrapBedrock"]],
  ["context", ["currentTrace", "withTrace"]],
  ["langchain", ["callbackHandler"]],
])("/%s is exported by both packages, and imports no other", async (name, exported) => {
  for (const from of ["@ctxtrail/sdk", "ctxtrail/sdk"]) {
    const file = createRequire(import.meta.url).resolve(`${from}/${name}`);
    const { script } = await bundle({ entryPoints: [file], packages: "external" });
    expect(script.match(/(?<=^import .* from ").*(?=")/gm)).toEqual(name === "context" ? ["node:async_hooks"] : null);
    expect(Object.keys(await import(file)).sort()).toEqual(exported);
  }
});

async function runRecipe(program, language, more = {}) {
  const { key } = await service.newKey("ingest");
  const { PATH, HOME } = process.env;
  const env = { PATH, HOME, no_proxy: "*", CTXTRAIL_URL: service.url, CTXTRAIL_KEY: key, ...more };
  expect(blocks(language)).toHaveLength(1);
  return run(program, ["-c", blocks(language)[0]], { env });
}

test("the curl recipe stores a step", async () => {
  await runRecipe("sh", "sh");
  expect((await service.call("get_trace", { trace_id: "from-curl" })).steps).toMatchObject([
    { user_text: "Hi", state: "ok" },
  ]);
});

test("the Python recipe stores the bytes that the provider received and sent", async () => {
  using provider = await startProvider();
  const { stderr } = await runRecipe("python3", "python", {
    OPENAI_BASE_URL: `${provider.url}/v1`,
    OPENAI_API_KEY: "key",
  });
  expect(stderr).toBe("");
  expect(await service.bytes("from-python", 0)).toEqual(provider.received[0].body);
  expect((await service.bytes("from-python", 0, "response")).toString()).toBe(provider.received[0].sent);
});

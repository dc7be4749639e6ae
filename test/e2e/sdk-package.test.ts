import { readdirSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { bundle, edgeWorker } from "../support/bundle.ts";
import { usePacked } from "../support/packed.ts";
import { OWNER_KEY, useService } from "../support/service.ts";

const { manifest, project, installed, node, lint } = usePacked("sdk");
const bundleInProject = (contents, options) => bundle({ stdin: { contents, resolveDir: project }, ...options });

const EDGE_AGENT = `
  import { startTrace } from "@ctxtrail/sdk";
  export default { async fetch(request, env) {
    const trace = startTrace({ id: "edge", key: "${OWNER_KEY}", transport: env.CTXTRAIL });
    trace.record({ request: '{"messages":[]}' });
    return Response.json({ ...(await trace.flush()), process: typeof process });
  } };`;
const service = useService(async () => ({ workers: [edgeWorker("edge", (await bundleInProject(EDGE_AGENT)).script)] }));

test("publint has nothing to say, and installing it brings no other package", async () => {
  expect(await lint()).toEqual([]);
  expect(readdirSync(installed).sort()).toEqual(["LICENSE", "README.md", "dist", "package.json"]);
  const peers = Object.keys(manifest.peerDependencies).filter((name) => !manifest.peerDependenciesMeta[name]?.optional);
  expect([manifest.dependencies, manifest.optionalDependencies, peers]).toEqual([undefined, undefined, []]);
});

test("the main entry is at most 8.5 KB minified and gzipped, with no dependency and no node: import", async () => {
  const { script, warnings } = await bundleInProject('export * from "@ctxtrail/sdk"', { minify: true });
  expect(gzipSync(script).length).toBeLessThanOrEqual(8.5 * 1024);
  expect(warnings).toEqual([]);
  expect(script).not.toMatch(/node:|\bimport\b|\brequire\(/);
});

test("the packed SDK stores a step from workerd without nodejs_compat", async () => {
  const response = await (await service.mf.getWorker("edge")).fetch("http://edge/");
  expect(await response.json()).toEqual({ sent: 1, failed: 0, process: "undefined" });
  expect((await service.bytes("edge", 0)).toString()).toBe('{"messages":[]}');
});

const REQUIRE = 'const { startTrace } = require("@ctxtrail/sdk");';
test.each([
  ["import", ["--input-type=module"], 'import { startTrace } from "@ctxtrail/sdk";'],
  ["require", ["--input-type=commonjs"], REQUIRE],
  ["require of CommonJS only", ["--input-type=commonjs", "--no-experimental-require-module"], REQUIRE],
])("the packed SDK stores a step from Node, by %s", async (id, flags, load) => {
  const script = `${load} const trace = startTrace({ id: "${id}" }); trace.record({ request: "{}" }); trace.flush();`;
  const run = await node([...flags, "--eval", script], { CTXTRAIL_URL: service.url, CTXTRAIL_KEY: OWNER_KEY });
  expect(run).toEqual({ code: 0, stdout: "", stderr: "" });
  expect((await service.bytes(id, 0)).toString()).toBe("{}");
});

import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bundle, edgeWorker } from "../support/bundle.ts";
import { OWNER_KEY, Service } from "../support/service.ts";

const project = mkdtempSync(join(tmpdir(), "ctxtrail-sdk-"));
const installed = join(project, "node_modules", "@ctxtrail", "sdk");
const bundleInProject = (contents, options) => bundle({ stdin: { contents, resolveDir: project }, ...options });

beforeAll(() => {
  const tarball = execFileSync("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", project], {
    cwd: "sdk",
    encoding: "utf8",
  }).trim();
  mkdirSync(installed, { recursive: true });
  execFileSync("tar", ["-xzf", join(project, tarball), "-C", installed, "--strip-components=1"]);
});
afterAll(() => rmSync(project, { recursive: true }));

test("the main entry is at most 6 KB minified and gzipped, with no dependency and no node: import", async () => {
  const { script, warnings } = await bundleInProject('export * from "@ctxtrail/sdk"', { minify: true });
  expect(gzipSync(script).length).toBeLessThanOrEqual(6 * 1024);
  expect(warnings).toEqual([]);
  expect(script).not.toMatch(/node:|\bimport\b|\brequire\(/);
  expect(JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).dependencies).toBeUndefined();
});

test("the packed SDK stores a step from workerd without nodejs_compat", async () => {
  const { script, warnings } = await bundleInProject(`
    import { startTrace } from "@ctxtrail/sdk";
    export default { async fetch(request, env) {
      const trace = startTrace({ id: "edge", key: "${OWNER_KEY}", transport: env.CTXTRAIL });
      trace.record({ request: '{"messages":[]}' });
      return Response.json({ ...(await trace.flush()), process: typeof process });
    } };`);
  const service = await new Service().start({ workers: [edgeWorker("edge", script)] });
  try {
    const response = await (await service.mf.getWorker("edge")).fetch("http://edge/");
    expect(await response.json()).toEqual({ sent: 1, failed: 0, process: "undefined" });
    expect((await service.bytes("edge", 0)).toString()).toBe('{"messages":[]}');
    expect(warnings).toEqual([]);
  } finally {
    await service.stop();
  }
});

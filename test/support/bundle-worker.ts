// Bundles the Worker once for all tests, with the command that a deploy uses.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { packageRoot, startWrangler } from "../../cli/wrangler.ts";

export default async function setup({ provide }) {
  const folder = mkdtempSync(join(tmpdir(), "ctxtrail-worker-"));
  const wrangler = startWrangler(["deploy", "--dry-run", "--outdir", folder], packageRoot);
  if ((await wrangler.done) !== 0) throw new Error(wrangler.output());
  provide("workerBundle", join(folder, "index.js"));
  return () => rmSync(folder, { recursive: true });
}

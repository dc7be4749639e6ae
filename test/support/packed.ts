// A project outside the checkout, holding a packed package and nothing that it does not declare.
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { publint } from "publint";
import { formatMessage } from "publint/utils";
import { afterAll, beforeAll } from "vitest";

/** Packs the package in `source`, and installs it for the tests of one file. */
export function usePacked(source) {
  const manifest = JSON.parse(readFileSync(join(source, "package.json"), "utf8"));
  const project = realpathSync(mkdtempSync(join(tmpdir(), "ctxtrail-packed-")));
  const installed = join(project, "node_modules", manifest.name);
  let tarball;

  /** Lends the project one of the checkout's packages. */
  function add(name) {
    mkdirSync(dirname(join(project, "node_modules", name)), { recursive: true });
    symlinkSync(resolve("node_modules", name), join(project, "node_modules", name));
  }

  beforeAll(() => {
    const pack = ["pack", "--silent", "--ignore-scripts", "--pack-destination", project];
    tarball = join(project, execFileSync("npm", pack, { cwd: source, encoding: "utf8" }).trim());
    mkdirSync(installed, { recursive: true });
    execFileSync("tar", ["-xzf", tarball, "-C", installed, "--strip-components=1"]);
    for (const name of Object.keys(manifest.dependencies ?? {})) add(name);
  });
  afterAll(() => rmSync(project, { recursive: true }));

  return {
    manifest,
    project,
    installed,
    add,
    /** What a project can import. */
    entries: Object.keys(manifest.exports)
      .filter((path) => path !== "./package.json")
      .map((path) => manifest.name + path.slice(1)),

    write: (name, text, options = {}) => writeFileSync(join(project, name), text, options),

    /** Runs Node in the project. A test runner's NODE_PATH would let it find the checkout's packages. */
    node: (args, env = {}) =>
      new Promise<{ code: unknown; stdout: string; stderr: string }>((done) => {
        const options = { cwd: project, env: { ...process.env, NODE_PATH: "", CTXTRAIL_ADMIN_KEY: "", ...env } };
        execFile(process.execPath, args, options, (error, stdout, stderr) =>
          done({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
        );
      }),

    lint: async () => {
      const { messages, pkg } = await publint({ pack: { tarball: new Uint8Array(readFileSync(tarball)).buffer } });
      return messages.map((message) => formatMessage(message, pkg));
    },
  };
}

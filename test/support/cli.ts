// Runs the built command, as a user does.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, expect } from "vitest";
import { listen } from "./loopback.ts";
import { OWNER_KEY } from "./service.ts";

export const CLI = resolve("dist/cli.js");

export async function finished(child, input = "") {
  child.stdin.end(input);
  const [bytes, err, [code]] = await Promise.all([buffer(child.stdout), buffer(child.stderr), once(child, "close")]);
  return { code, bytes, out: bytes.toString(), err: err.toString() };
}

/** The command, pointed at `service`, in a folder of its own. */
export function useCli(service) {
  const folder = mkdtempSync(join(tmpdir(), "ctxtrail-cli-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const environment = (env = {}) => ({
    PATH: process.env.PATH,
    TZ: "UTC",
    CTXTRAIL_URL: service.url,
    CTXTRAIL_KEY: OWNER_KEY,
    ...env,
  });
  const start = (args, env) => spawn(process.execPath, [CLI, ...args], { cwd: folder, env: environment(env) });
  const run = (args, { env, input } = {}) => finished(start(args, env), input);
  const ok = async (...args) => {
    const { code, out, err } = await run(args);
    expect(code, err).toBe(0);
    return out;
  };
  return {
    folder,
    environment,
    start,
    run,
    ok,
    json: async (...args) => JSON.parse(await ok(...args, "--json")),
    file(name, content) {
      writeFileSync(join(folder, name), content);
      return name;
    },
  };
}

/** Stands before the service. `meddle` can change the URL, or answer a request itself and return true. */
export const proxy = (service, meddle) =>
  listen(async ({ url, method, headers, body }, response) => {
    const target = new URL(url, service.url);
    if (meddle(target, response) === true) return;
    const { host: _, connection: __, "content-length": ___, ...passed } = headers;
    const reply = await fetch(target, { method, headers: passed, body: body.length > 0 ? body : undefined });
    const cursor = reply.headers.get("ctxtrail-next-cursor");
    response.writeHead(reply.status, cursor ? { "ctxtrail-next-cursor": cursor } : {});
    response.end(Buffer.from(await reply.arrayBuffer()));
  });

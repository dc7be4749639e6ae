// The real Worker in workerd, with local D1 and R2 held to the limits of the real ones.
import { readdirSync, readFileSync } from "node:fs";
import { Client as Client2026, StreamableHTTPClientTransport as Transport2026 } from "@modelcontextprotocol/client";
import { Client as Client2025 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as Transport2025 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { parse } from "smol-toml";
import { afterAll, beforeAll, inject } from "vitest";
// The build shortens internal names, so the tests run what it makes.
import { startTrace } from "../../sdk/dist/index.js";
import { sharedBinding } from "../../worker/env.ts";

export const OWNER_KEY = "owner-key-for-tests-0123456789";
export const config = parse(readFileSync("wrangler.toml", "utf8"));

export const newId = (name = "trace") => `${name}-${crypto.randomUUID().slice(0, 8)}`;

export const MIGRATIONS = readdirSync("migrations").sort();

export async function migrate(db, files = MIGRATIONS) {
  for (const file of files) {
    const statements = readFileSync(`migrations/${file}`, "utf8").replaceAll(/--.*/g, "").split(";");
    await db.batch(statements.filter((sql) => sql.trim()).map((sql) => db.prepare(sql)));
  }
}

/** The bindings of `count` shared databases. */
export const sharedDatabases = (count) => Array.from({ length: count }, (_, index) => sharedBinding(index));

/** Options for a service with the analysis queue of wrangler.toml. Without them, only the cron trigger and queries analyse. */
export const WITH_QUEUE = {
  queueProducers: { [config.queues.producers[0].binding]: config.queues.producers[0].queue },
  queueConsumers: { [config.queues.consumers[0].queue]: { maxBatchSize: config.queues.consumers[0].max_batch_size } },
};

/** The option `shared` for a service whose log leaves out the failures that strict-worker.js stages. */
export const WITHOUT_STAGED_FAULTS = {
  handleStructuredLogs: ({ message }) =>
    /connection lost|10001|for the moment|Queue send failed|binding \w+ is missing/.test(message) ||
    console.error(message),
};

export function mcpClient(year, url, options) {
  const info = { name: "test", version: "1" };
  return year === 2025
    ? { client: new Client2025(info), transport: new Transport2025(new URL(`${url}/mcp`), options) }
    : {
        client: new Client2026(info, { versionNegotiation: { mode: "auto" } }),
        transport: new Transport2026(new URL(`${url}/mcp`), options),
      };
}

export class Service {
  url = "";
  mf;
  db;
  bucket;
  mcp;
  #clients = [];

  async start({ bindings = {}, workers = [], databases = ["DB"], migrated = databases, shared = {}, ...more } = {}) {
    const modules = {
      "strict.js": "test/support/strict-worker.js",
      "index.js": inject("workerBundle"),
      ...more.modules,
    };
    const worker = {
      name: "ctxtrail",
      compatibilityDate: config.compatibility_date,
      compatibilityFlags: config.compatibility_flags,
      d1Databases: databases,
      kvNamespaces: ["OAUTH_KV"],
      r2Buckets: ["CONTENT"],
      bindings: { CTXTRAIL_ADMIN_KEY: OWNER_KEY, ...bindings },
      ...more,
      modules: Object.entries(modules).map(([path, file]) => ({
        type: "ESModule",
        path,
        contents: readFileSync(file, "utf8"),
      })),
    };
    this.mf = new Miniflare(
      convertV4MiniflareOptions({ cf: false, host: "127.0.0.1", ...shared, workers: [worker, ...workers] }),
    );
    this.url = (await this.mf.ready).origin;
    this.db = await this.mf.getD1Database("DB");
    this.bucket = await this.mf.getR2Bucket("CONTENT");
    for (const binding of migrated) await migrate(await this.mf.getD1Database(binding));
    return this;
  }

  async stop() {
    for (const client of this.#clients) await client.close();
    const { violations } = await this.counts().finally(() => this.mf.dispose());
    if (violations.length > 0) throw new Error(`Cloudflare's limits were passed: ${violations.join("; ")}`);
  }

  /** The operations since this was last asked. */
  async counts() {
    return (await fetch(`${this.url}/__bindings`)).json();
  }

  /** Makes D1 and R2 calls fail at `rate`. Gives the counts until now. */
  async setFaults(rate, seed = 1) {
    return (await fetch(`${this.url}/__bindings`, { method: "PUT", body: JSON.stringify({ rate, seed }) })).json();
  }

  /** Sets `down`, `sizes`, `hidden` or another of the faults that strict-worker.js describes. Gives the counts until now. */
  async setDatabases(state) {
    return (await fetch(`${this.url}/__bindings`, { method: "PUT", body: JSON.stringify(state) })).json();
  }

  /** The queue's messages that `holdsMessages` has kept back since this was last asked. */
  async takeMessages() {
    return (await fetch(`${this.url}/__bindings`, { method: "DELETE" })).json();
  }

  /** Delivers a message to the queue's consumer. */
  async deliver(body) {
    const message = { id: crypto.randomUUID(), timestamp: new Date(), attempts: 1, body };
    return (await this.mf.getWorker()).queue(config.queues.consumers[0].queue, [message]);
  }

  fetch(path, { key = OWNER_KEY, headers = {}, ...init } = {}) {
    return fetch(this.url + path, { ...init, headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers } });
  }

  async json(path, init = {}) {
    const response = await this.fetch(path, init);
    return { status: response.status, ...(await response.json()) };
  }

  post(batch, init = {}) {
    return this.json("/v1/steps", { method: "POST", body: JSON.stringify(batch), ...init });
  }

  /** Posts a batch that has to be accepted whole. */
  async store(batch, init = {}) {
    const reply = await this.post(batch, init);
    if (reply.status !== 200 || reply.rejected.length > 0) throw new Error(JSON.stringify(reply));
  }

  async bytes(traceId, step, part = "request", init = {}) {
    const response = await this.fetch(`/v1/traces/${encodeURIComponent(traceId)}/steps/${step}/${part}`, init);
    if (!response.ok) throw new Error(await response.text());
    return Buffer.from(await response.arrayBuffer());
  }

  trace(options = {}) {
    return startTrace({ url: this.url, key: OWNER_KEY, timeout: 60_000, ...options });
  }

  async connect(year = 2025, key = OWNER_KEY) {
    const { client, transport } = mcpClient(year, this.url, {
      requestInit: { headers: { authorization: `Bearer ${key}` } },
    });
    await client.connect(transport);
    // A client checks results against output schemas only once it has listed the tools.
    await client.listTools();
    this.#clients.push(client);
    return client;
  }

  async result(name, args) {
    return (await (this.mcp ??= this.connect())).callTool({ name, arguments: args });
  }

  async call(name, args = {}) {
    const result = await this.result(name, args);
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  }

  /** Every page of a tool's answer. Fails if any passes the cap. */
  async pages(name, args = {}) {
    const pages = [];
    let cursor;
    do {
      const result = await this.result(name, { ...args, cursor });
      const size = Buffer.byteLength(JSON.stringify({ jsonrpc: "2.0", id: 100_000, result }));
      if (size > (args.max_bytes ?? 50_000)) throw new Error(`${name} gave ${size} bytes`);
      if (result.isError) throw new Error(result.content[0].text);
      pages.push(result.structuredContent);
      cursor = pages.at(-1).next_cursor ?? pages.at(-1).continuation_cursor;
    } while (cursor);
    return pages;
  }

  /**
   * A trace's findings. A test that expects no alarm must not pass because nothing was read, so where there is none this
   * fails unless every step was parsed. `unparsed` is how many are meant not to be, or "some".
   */
  async findings(traceId, { unparsed = 0 } = {}) {
    const pages = await this.pages("find_context_anomalies", { trace_id: traceId });
    const findings = pages.flatMap((page) => page.anomalies);
    if (findings.every(({ severity }) => severity === "info")) await this.checkParsed(traceId, unparsed);
    return findings;
  }

  /** Fails unless the trace has exactly `unparsed` steps that were not parsed, or with "some" at least one. */
  async checkParsed(traceId, unparsed = 0) {
    const steps = (await this.pages("get_trace", { trace_id: traceId })).flatMap((page) => page.steps);
    if (steps.length === 0) throw new Error("The trace has no step.");
    const count = steps.filter((step) => step.not_analysed).length;
    const isExpected = unparsed === "some" ? count > 0 : count === unparsed;
    if (!isExpected) throw new Error(`Steps that were not parsed: ${count}. Expected: ${unparsed}.`);
  }

  /** The parts of a trace's export. `between` runs after each. */
  async exportParts(id, query = {}, init = {}, between = async () => {}) {
    const parts = [];
    let cursor;
    do {
      const search = new URLSearchParams({ ...query, ...(cursor && { cursor }) });
      const response = await this.fetch(`/v1/traces/${encodeURIComponent(id)}/export?${search}`, init);
      parts.push(await response.text());
      if (!response.ok) throw new Error(parts.at(-1));
      cursor = response.headers.get("ctxtrail-next-cursor");
      await between();
    } while (cursor);
    return parts;
  }

  /** Fires the cron trigger, as if `later` ms had passed. */
  async cron(later = 0) {
    return (await this.mf.getWorker()).scheduled({ cron: "*/5 * * * *", scheduledTime: new Date(Date.now() + later) });
  }

  /** Calls a route that takes JSON. */
  send(method, path, body, init = {}) {
    return this.json(path, { method, body: JSON.stringify(body), ...init });
  }

  /** Makes a key, and its project if that is new. */
  async newKey(role, project = "default") {
    await this.send("POST", "/v1/projects", { name: project });
    return this.send("POST", "/v1/keys", { name: role, project, role });
  }
}

/** A service for the tests of one file. */
export function useService(options = {}) {
  const service = new Service();
  beforeAll(async () => {
    await service.start(typeof options === "function" ? await options() : options);
  });
  afterAll(() => service.stop());
  return service;
}

// What a release stored and offered, kept in test/releases so that every later version is held to it.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { ContextLens } from "../../sdk/src/core/lens/index.ts";
import { assistant, CHAT_URL, prose, Run, START, system, user } from "./chat.ts";
import { deltaEncoder } from "./deltas.ts";
import { loop, task, window } from "./loop.ts";
import { MIGRATIONS } from "./service.ts";

export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
export const migrationHash = (file) => sha256(readFileSync(`migrations/${file}`, "utf8").replaceAll("\r", ""));
export const IN_SHOP = { headers: { "ctxtrail-project": "shop" } };

/** Batches that between them use every way of storing a record. */
function batches() {
  const faulty = loop({
    send: window,
    insert: (text, turn) => (turn === 1 ? text.slice(0, 300) : text),
    record: () => ({ agent_name: "support", metadata: { customer: "c_81" } }),
  });
  for (const record of [...faulty.steps, ...faulty.tool_calls]) record.trace_id = "faulty";
  const tags = [{ trace_id: "faulty", label: "task", texts: [task.content] }];
  const gaps = [{ trace_id: "faulty", started_at: START - 9000, count: 2, reason: "offline" }];

  // A chain that is flattened, on a request that is large enough for R2.
  const [long, messages] = [new Run("long"), [system(prose("rules", 12_000))]];
  for (let turn = 0; turn < 66; turn++) {
    long.step([...messages, user(`Question ${turn}`)], assistant(`Answer ${turn}`));
    messages.push(user(`Question ${turn}`), assistant(`Answer ${turn}`));
  }

  const odd = { trace_id: "odd 語", url: CHAT_URL, started_at: START };
  const ahead = {
    ...odd,
    step_id: "ahead",
    request: '{ "model":"gpt-4o","messages":[{"role":"user","content":"\\ud83d \\u0000"}]}',
  };
  const others = [
    { ...odd, step_id: "binary", request_base64: "/wAB", response_base64: "AP7/" },
    { ...odd, step_id: "omitted", request_omitted: { size: 5e7, reason: "too large" } },
  ];
  const completed = { ...ahead, status: 200, response: 'data: {"choices":[]}\n\ndata: [DONE]\n\n' };
  const posts = [
    { ...faulty.batch, tags, gaps },
    { steps: long.steps.map(deltaEncoder()) },
    { steps: [ahead, ...others] },
    { steps: [completed] },
  ];
  return { posts, steps: [...faulty.steps, ...long.steps, ...others, completed] };
}

const hashOf = (step, part) => {
  const body = step[part] ?? (step[`${part}_base64`] && Buffer.from(step[`${part}_base64`], "base64"));
  return body && sha256(body).slice(0, 16);
};

async function dumpTables(db) {
  const { results } = await db
    .prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*'")
    .all();
  const tables = {};
  for (const { name } of results) {
    const [columns, ...rows] = await db.prepare(`SELECT * FROM ${name}`).raw({ columnNames: true });
    const cell = (value) => (Array.isArray(value) ? { base64: Buffer.from(value).toString("base64") } : value);
    tables[name] = { columns, rows: rows.map((row) => row.map(cell)) };
  }
  return tables;
}

/** Each tool, argument, route and parameter, as a line. */
export async function surfaceOf(service) {
  const { tools } = await (await service.connect()).listTools();
  const { paths } = await service.json("/openapi.json");
  const named = (name, parts) => [name, ...parts.map((part) => `${name} ${part}`)];
  return [
    ...tools.flatMap(({ name, inputSchema }) => named(name, Object.keys(inputSchema.properties))),
    ...Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).flatMap(([method, { parameters = [] }]) =>
        named(
          `${method} ${path}`,
          parameters.flatMap(({ name }) => name ?? []),
        ),
      ),
    ),
  ];
}

function lensSnapshot() {
  const lens = new ContextLens({ capacity: 1000 });
  lens.setTask(prose("task"));
  for (const id of ["kept", "evicted"]) lens.add(prose(id), { id });
  lens.evict("evicted");
  lens.assess();
  return lens.snapshot({ includeContent: true });
}

export async function recordRelease(service) {
  const { key } = await service.newKey("read", "shop");
  await service.send("PATCH", "/v1/projects/shop", { retention_days: 3650 });
  await service.send("POST", "/v1/members", { project: "shop", domain: "example.com", role: "read-redacted" });
  const { posts, steps } = batches();
  for (const batch of [...posts, { steps: [{ trace_id: "erased", request: "{}" }] }])
    await service.store(batch, IN_SHOP);
  await service.send("DELETE", "/v1/traces/erased", undefined, IN_SHOP);
  await service.cron();
  const objects = {};
  for (const { key: name } of (await service.bucket.list()).objects)
    objects[name] = Buffer.from(await (await service.bucket.get(name)).arrayBuffer()).toString("base64");
  return {
    migrations: Object.fromEntries(MIGRATIONS.map((file) => [file, migrationHash(file)])),
    key,
    steps: steps.map((step) => [step.trace_id, step.step_id, hashOf(step, "request"), hashOf(step, "response")]),
    exported: (await service.exportParts("faulty", {}, IN_SHOP)).join(""),
    lens: lensSnapshot(),
    surface: await surfaceOf(service),
    tables: await dumpTables(service.db),
    objects,
  };
}

export async function restoreRelease({ db, bucket }, { tables, objects }) {
  for (const [name, { columns, rows }] of Object.entries(tables)) {
    const insert = db.prepare(`INSERT INTO ${name} (${columns.join()}) VALUES (${columns.map(() => "?").join()})`);
    const cell = (value) => (value?.base64 ? [...Buffer.from(value.base64, "base64")] : value);
    await db.batch([db.prepare(`DELETE FROM ${name}`), ...rows.map((row) => insert.bind(...row.map(cell)))]);
  }
  for (const [name, base64] of Object.entries(objects))
    await bucket.put(name, new Uint8Array(Buffer.from(base64, "base64")));
}

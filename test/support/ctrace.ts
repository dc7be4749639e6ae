// Writes .ctrace files as ctxdiff's schema describes them.
import { createHash } from "node:crypto";
import { DatabaseSync } from "node:sqlite";

/** `stored` is what redaction left of the text. */
export function block(role, kind, value, { stored, tag } = {}) {
  const text = typeof value === "string" ? value : JSON.stringify(value);
  const hash = createHash("sha256").update([role, kind, text].join("\0")).digest("hex");
  return { hash, role, kind, text: stored ?? text, tag };
}
export const message = (role, text, options) => block(role, "message", text, options);
export const part = (role, value, options) => block(role, "content_part", value, options);
export const tool = (value) => block("system", "tool_schema", value);

export function writeCtrace(path, runs, version = 2) {
  using db = new DatabaseSync(path);
  db.exec(`
    PRAGMA journal_mode = WAL;
    CREATE TABLE run (id TEXT PRIMARY KEY, project, started_at, provider, models, ctxdiff_version, schema_version);
    CREATE TABLE call (id TEXT PRIMARY KEY, run_id, seq, params, usage, latency_ms, error${version > 1 ? ", agent, step, provider" : ""});
    CREATE TABLE block (content_hash TEXT PRIMARY KEY, role, kind, text, token_count, token_method);
    CREATE TABLE call_block (call_id, block_id, position, label, label_source, PRIMARY KEY (call_id, position));
    BEGIN`);
  const insert = (table, ...values) =>
    db
      .prepare(`INSERT OR IGNORE INTO ${table} VALUES (${values.map(() => "?").join()})`)
      .run(...values.map((value) => value ?? null));
  for (const { id, provider = "openai", params = { model: "gpt-4o" }, calls } of runs) {
    insert("run", id, "shop", "2026-12-01T09:00:00.123456+00:00", provider, "[]", "0.2.2", version);
    calls.forEach(({ blocks, usage, error, agent, step }, at) => {
      const callId = `${id}-call-${at}`;
      const later = version > 1 ? [agent, step, provider] : [];
      insert("call", callId, id, at + 1, JSON.stringify(params), JSON.stringify(usage), 250, error, ...later);
      blocks.forEach(({ hash, role, kind, text, tag }, position) => {
        insert("block", hash, role, kind, text, Math.ceil(text.length / 4), "estimate");
        insert("call_block", callId, hash, position, tag ?? role, tag ? "tagged" : "heuristic");
      });
    });
  }
  db.exec("COMMIT");
}

// Runs the Worker with bindings that count its operations, keep to Cloudflare's limits for the paid plan, and can fail.
// Its clock is frozen as it is there. Local D1 and R2 enforce none of this. `/__bindings` reads and resets the counts, and sets the faults.
import worker from "./index.js";

const MOST = { rowBytes: 2_000_000, queries: 1000, subrequests: 10_000 };
const R2_CLASS = { put: "r2ClassA", list: "r2ClassA", get: "r2ClassB", head: "r2ClassB", delete: "r2Deletes" };

const newCounts = () => ({
  invocations: 0,
  queries: 0,
  rowsRead: 0,
  rowsWritten: 0,
  r2ClassA: 0,
  r2ClassB: 0,
  r2Deletes: 0,
  kv: 0,
  messages: 0,
  /** By D1 binding. */
  rowsReadFrom: {},
  faults: 0,
  interruptions: 0,
  mostQueries: 0,
  mostSubrequests: 0,
});
let counts = newCounts();
/** Kept apart from what is thrown, since the Worker may catch that. */
const violations = [];
const writtenAt = new Map();
/**
 * `down` lists the D1 bindings that fail, once they have answered `downAfter` queries of an invocation. `sizes` overrides
 * their sizes, and `hidden` ones are not bound. With `holdsMessages`, the queue's messages go to the test instead.
 * Each write to R2 takes `putDelayMs`.
 */
let faults = { rate: 0, seed: 1, down: [], downAfter: 0, sizes: {}, hidden: [], holdsMessages: false, putDelayMs: 0 };
const heldMessages = [];

// On Cloudflare the clock stands still while code runs, and moves on when I/O completes.
const realNow = Date.now;
let frozenAt;
Date.now = () => frozenAt ?? realNow();
const moveClock = () => {
  frozenAt = realNow();
};

function refuse(message) {
  violations.push(message);
  throw new Error(message);
}

/** Fails at the rate set, half the time after the call has taken effect. */
async function unreliably(message, call) {
  faults.seed = (Math.imul(faults.seed, 1_103_515_245) + 12_345) >>> 0;
  const draw = faults.seed / 2 ** 32;
  if (draw >= faults.rate) return call().finally(moveClock);
  counts.faults++;
  if (draw < faults.rate / 2) await call();
  throw new Error(message);
}

const sizeOf = (value) =>
  typeof value === "string" ? Buffer.byteLength(value) : (value?.byteLength ?? value?.length ?? 8);

function checkRow(values, what) {
  const lengths = values.reduce((sum, value) => sum + (value?.length ?? value?.byteLength ?? 8), 0);
  if (3 * lengths > MOST.rowBytes && values.reduce((sum, value) => sum + sizeOf(value), 0) > MOST.rowBytes)
    refuse(`D1_ERROR: string or blob too big: ${what}`);
}

/** Has only what the Worker uses, so that any other call fails instead of going uncounted. */
const strictDatabase = (db, spend, name, asked = { count: 0 }) => ({
  constructor: db.constructor,
  prepare: (sql) => ({
    bind(...values) {
      checkRow(values, sql.slice(0, 80));
      return db.prepare(sql).bind(...values);
    },
  }),
  async batch(statements) {
    await spend(1);
    asked.count++;
    if (faults.down.includes(name) && asked.count > faults.downAfter)
      throw new Error("D1_ERROR: Network connection lost.");
    return unreliably("D1_ERROR: Network connection lost.", async () => {
      const results = await db.batch(statements);
      for (const { meta, results: rows } of results) {
        meta.size_after = faults.sizes[name] ?? meta.size_after;
        counts.rowsRead += meta.rows_read;
        counts.rowsReadFrom[name] = (counts.rowsReadFrom[name] ?? 0) + meta.rows_read;
        counts.rowsWritten += meta.rows_written;
        for (const row of rows) checkRow(Object.values(row), Object.keys(row).join());
      }
      return results;
    });
  },
});

const strictBucket = (bucket, spend) =>
  Object.fromEntries(
    Object.entries(R2_CLASS).map(([method, kind]) => [
      method,
      async (...args) => {
        await spend(0);
        counts[kind]++;
        if (method === "put") {
          if (Date.now() - writtenAt.get(args[0]) < 1000) refuse(`R2 429: a second write in one second to ${args[0]}`);
          writtenAt.set(args[0], Date.now());
          if (faults.putDelayMs > 0) await scheduler.wait(faults.putDelayMs);
        }
        return unreliably("We encountered an internal error. Please try again. (10001)", () => bucket[method](...args));
      },
    ]),
  );

const strictNamespace = (namespace, spend) =>
  Object.fromEntries(
    ["get", "getWithMetadata", "put", "delete", "list"].map((method) => [
      method,
      async (...args) => {
        await spend(0);
        counts.kv++;
        return namespace[method](...args);
      },
    ]),
  );

const strictQueue = (queue, spend) => ({
  async send(...args) {
    await spend(0);
    counts.messages++;
    return unreliably("Queue send failed: Internal Server Error", async () =>
      faults.holdsMessages ? heldMessages.push(args[0]) : queue.send(...args),
    );
  },
});

function strictEnv(env, interrupt) {
  let [queries, subrequests] = [0, 0];
  counts.invocations++;
  moveClock();
  async function spend(query) {
    counts.queries += query;
    counts.mostQueries = Math.max(counts.mostQueries, (queries += query));
    counts.mostSubrequests = Math.max(counts.mostSubrequests, ++subrequests);
    if (queries > MOST.queries) refuse("Too many API requests by single worker invocation.");
    if (subrequests > MOST.subrequests) refuse("Too many subrequests.");
    await interrupt?.(subrequests);
  }
  const wrappers = {
    D1Database: strictDatabase,
    R2Bucket: strictBucket,
    KvNamespace: strictNamespace,
    WorkerQueue: strictQueue,
  };
  const strict = (binding, name) => wrappers[binding?.constructor.name]?.(binding, spend, name) ?? binding;
  const bound = Object.entries(env).filter(([name]) => !faults.hidden.includes(name));
  return Object.fromEntries(bound.map(([name, binding]) => [name, strict(binding, name)]));
}

/**
 * Stages a race. A request with the header `Interruption: {"before": N, "calls": […]}` waits before its Nth storage
 * call until those calls are made. Each is "cron", or the `path`, `method` and `body` of a request.
 */
function interruptionOf(request, env, context) {
  if (!request.headers.has("interruption")) return undefined;
  const { before, calls } = JSON.parse(request.headers.get("interruption"));
  const headers = { authorization: request.headers.get("authorization") };
  return async (count) => {
    if (count !== before) return;
    counts.interruptions++;
    for (const call of calls) {
      if (call === "cron") await worker.scheduled({ scheduledTime: Date.now() }, env, context);
      else await worker.fetch(new Request(new URL(call.path, request.url), { ...call, headers }), env, context);
    }
  };
}

async function control(request) {
  if (request.method === "DELETE") return Response.json(heldMessages.splice(0));
  if (request.method === "PUT") faults = { ...faults, ...(await request.json()) };
  const answer = Response.json({ ...counts, violations });
  counts = newCounts();
  return answer;
}

export default {
  fetch: (request, env, context) =>
    request.url.endsWith("/__bindings")
      ? control(request)
      : worker.fetch(request, strictEnv(env, interruptionOf(request, env, context)), context),
  queue: (batch, env, context) => worker.queue(batch, strictEnv(env), context),
  scheduled: (event, env, context) => worker.scheduled(event, strictEnv(env), context),
};

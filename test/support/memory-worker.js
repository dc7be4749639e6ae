// Runs the Worker, and collects garbage at the moment when a large conversion holds both its input and its output.
import { Hash } from "node:crypto";
import worker from "./measured.js";

const LARGE = 2 * 2 ** 20;
const isLarge = (value) => (value?.byteLength ?? (typeof value === "string" ? value.length : 0)) >= LARGE;

for (const [owner, name] of [
  [JSON, "parse"],
  [JSON, "stringify"],
  [TextDecoder.prototype, "decode"],
  [Buffer, "from"],
  [Buffer, "concat"],
  [Hash.prototype, "update"],
]) {
  const convert = owner[name];
  owner[name] = function (...args) {
    const result = convert.apply(this, args);
    if (isLarge(result) || isLarge(args[0])) gc();
    return result;
  };
}

globalThis.Int32Array = new Proxy(Int32Array, {
  construct(Table, args) {
    const table = new Table(...args);
    if (isLarge(table)) gc();
    return table;
  },
});

/** Ends a section of V8's log with collections of a kind of their own, enough to push it out of the log's buffer. */
function mark(count) {
  for (let made = 0; made < count; made++) gc({ type: "minor" });
  return new Response();
}

export default {
  ...worker,
  async fetch(request, env, context) {
    const marks = request.headers.get("x-marks");
    if (marks) return mark(Number(marks));
    // Miniflare's own way to fire the trigger blocks the reader of V8's log, and the Worker then blocks on writing it.
    if (request.headers.has("x-cron")) {
      await worker.scheduled({ scheduledTime: Date.now() }, env, context);
      return new Response();
    }
    const response = await worker.fetch(request, env, context);
    gc();
    return response;
  },
};

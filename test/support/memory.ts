// The live memory of the Worker's isolate: its heap and its array buffers after each full collection, from V8's log.
//
// V8 collects in full after every `step` MB of small objects, and memory-worker.js does at every large conversion. So a
// peak can be missed by `step`, or by a large value that lives only between two collections. Garbage is not counted, nor
// is what workerd holds outside V8, such as zstd's state and bodies on their way to a socket.
import { vi } from "vitest";
import { Service } from "./service.ts";

const V8_FLAGS = [
  "--expose-gc",
  "--trace-gc",
  "--trace-gc-verbose",
  "--gc-global",
  "--no-incremental-marking",
  "--no-concurrent-array-buffer-sweeping",
];
const MARKS = 4;

export class MeteredService extends Service {
  /** Local D1 and R2 are isolates of the same process, and write to the same log. */
  #isolates = new Map();
  #sections = 0;

  async start({ step }) {
    const flags = [...V8_FLAGS, `--min-semi-space-size=${step}`, `--max-semi-space-size=${step}`];
    vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", flags.join(" "));
    return super
      .start({
        modules: { "strict.js": "test/support/memory-worker.js", "measured.js": "test/support/strict-worker.js" },
        shared: { handleStructuredLogs: ({ message }) => message.split("\n").forEach((line) => this.#read(line)) },
      })
      .finally(() => vi.unstubAllEnvs());
  }

  /** The most that was live since this was last asked, in MB. */
  async peak() {
    await this.fetch("/", { headers: { "x-marks": String(MARKS) } });
    const section = this.#sections++;
    const worker = () => [...this.#isolates.values()].find(({ marks }) => marks > section * MARKS);
    return (await vi.waitUntil(worker, { timeout: 10_000, interval: 5 })).peaks[section];
  }

  cron() {
    return this.fetch("/", { headers: { "x-cron": "now" } });
  }

  #read(line) {
    const id = /^\[\d+:(\w+)\]/.exec(line)?.[1];
    if (!id) return;
    if (!this.#isolates.has(id)) this.#isolates.set(id, { marks: 0, peaks: [], heap: undefined });
    const isolate = this.#isolates.get(id);
    const heap = /Mark-Compact.* -> ([\d.]+)/.exec(line)?.[1];
    const isMark = /testing; .*forced by flags/.test(line);
    if (isMark) isolate.marks++;
    if (heap) isolate.heap = isMark ? undefined : Number(heap);
    const buffers = /Backing store memory: +(\d+) KB/.exec(line)?.[1];
    if (!buffers || isolate.heap === undefined) return;
    const section = Math.ceil(isolate.marks / MARKS);
    isolate.peaks[section] = Math.max(isolate.peaks[section] ?? 0, isolate.heap + buffers / 1024);
  }
}

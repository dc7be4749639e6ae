// The CPU time of a workerd, and of the Worker's isolate within it.
import { subscribe } from "node:diagnostics_channel";
import { on, once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";

const SAMPLE_MICROSECONDS = 1000;

let newest;
subscribe("child_process", ({ process }) => (newest = process));

/** Gives a function that reads the ms of CPU, on all threads, of the process that was started last. Needs Linux. */
export function processClock() {
  const tasks = `/proc/${newest.pid}/task`;
  const nanoseconds = (task) => Number.parseInt(readFileSync(`${tasks}/${task}/schedstat`, "utf8"));
  return () => readdirSync(tasks).reduce((sum, task) => sum + nanoseconds(task), 0) / 1e6;
}

/**
 * Gives a function that says how many ms the Worker's isolate ran during some work, by V8's sampling profiler. The
 * service needs an `inspectorPort`.
 */
export async function isolateTimer(service) {
  const socket = new WebSocket(new URL("/core:user:ctxtrail", await service.mf.getInspectorURL()));
  await once(socket, "open");
  let sent = 0;
  async function send(method, params) {
    const id = ++sent;
    socket.send(JSON.stringify({ id, method, params }));
    for await (const [{ data }] of on(socket, "message", { signal: AbortSignal.timeout(30_000) })) {
      const reply = JSON.parse(data);
      if (reply.id === id) return reply.result;
    }
  }
  await send("Profiler.enable");
  await send("Profiler.setSamplingInterval", { interval: SAMPLE_MICROSECONDS });
  return async (work) => {
    await send("Profiler.start");
    await work();
    // No sample is taken while another isolate runs, so samples are counted, and the gaps between them are not.
    return ((await send("Profiler.stop")).profile.samples.length * SAMPLE_MICROSECONDS) / 1000;
  };
}

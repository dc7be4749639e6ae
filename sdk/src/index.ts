export type { FlushResult } from "./outbox.ts";
export { startTrace } from "./trace.ts";
export type { RecordedCall, Trace, TraceOptions } from "./types.ts";

export type { FlushResult } from "./outbox.ts";
export { startTrace } from "./trace.ts";
export type { RecordedCall, Redact, Trace, TraceOptions, Where } from "./types.ts";

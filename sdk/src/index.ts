export { startTrace } from "./capture/trace.ts";
export type { FlushResult, RecordedCall, Redact, Trace, TraceOptions, Where } from "./types.ts";

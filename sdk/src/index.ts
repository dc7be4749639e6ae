export { startTrace } from "./capture/trace.ts";
export type { AgentOptions, FlushResult, RecordedCall, Redact, Trace, TraceOptions, Where } from "./types.ts";

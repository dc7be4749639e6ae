export { startTrace } from "./capture/trace.ts";
export type { AgentOptions, Feedback, FlushResult, RecordedCall, Redact, Trace, TraceOptions, Where } from "./types.ts";

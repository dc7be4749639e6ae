export { diff } from "./diff.ts";
export { AgentSnapshotMismatch, type ExpectOptions, type ExpectResult, expectSnapshot } from "./expect.ts";
export { formatDiff } from "./format.ts";
export { fingerprint, normalize } from "./normalize.ts";
export { record, type RecordOptions, traceTool } from "./record.ts";
export {
  type Change,
  InvalidSnapshot,
  type Snapshot,
  type SnapshotCall,
  type SnapshotDiff,
  type Status,
} from "./types.ts";
export { validate, type Validation } from "./validate.ts";

export { diff } from "./core/snapshot/diff.ts";
export { formatDiff } from "./core/snapshot/format.ts";
export { fingerprint, normalize } from "./core/snapshot/normalize.ts";
export {
  type Change,
  InvalidSnapshot,
  type Snapshot,
  type SnapshotCall,
  type SnapshotDiff,
  type Status,
} from "./core/snapshot/types.ts";
export { validate, type Validation } from "./core/snapshot/validate.ts";
export {
  AgentSnapshotMismatch,
  type ExpectOptions,
  type ExpectResult,
  expectSnapshot,
} from "./integrations/snapshot/expect.ts";
export { record, type RecordOptions, traceTool } from "./integrations/snapshot/record.ts";

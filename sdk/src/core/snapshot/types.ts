export interface SnapshotError {
  name: string;
  message: string;
}

export interface SnapshotCall {
  name: string;
  args: unknown;
  /** `sha256:` and the digest of a string result, or else of its JSON with sorted keys. */
  result_hash?: string;
  result?: unknown;
  error?: SnapshotError;
  /** Neighbours with the same number ran at the same time, and may come in any order. */
  group?: number;
}

/** A run's tool calls, in agentsnap's format. */
export interface Snapshot {
  version: 1;
  model: string | null;
  input: unknown;
  output: unknown;
  tools: SnapshotCall[];
  error: SnapshotError | null;
  /** Where it was recorded. It is never compared. */
  fingerprint: Record<string, unknown>;
}

/** The gravest first. */
export const STATUSES = ["REGRESSION", "TOOLS_CHANGED", "TOOLS_REORDERED", "OUTPUT_DRIFT", "PASSED"] as const;
export type Status = (typeof STATUSES)[number];

export const FAILING: readonly Status[] = ["REGRESSION", "TOOLS_CHANGED", "TOOLS_REORDERED"];

export interface Change {
  /** A call is numbered as in the current run. */
  path: string;
  status: Status;
  from: unknown;
  to: unknown;
}

/** A call that only one run made, at its place in that run. */
export interface LoneCall {
  path: string;
  value: SnapshotCall;
}

export interface SnapshotDiff {
  same: boolean;
  status: Status;
  changes: Change[];
  additions: LoneCall[];
  removals: LoneCall[];
}

/** A snapshot, an ignore path or an option that cannot be used. The message says where. */
export class InvalidSnapshot extends Error {
  override name = "InvalidSnapshot";
}

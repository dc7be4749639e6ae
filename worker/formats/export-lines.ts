// The names that the writer and the reader of an export share.
import type { RecordList } from "../../sdk/src/core/wire.ts";

export const EXPORT_FORMAT = "ctxtrail-export";

/** The `type` of a line, for each list of records. */
export const LINE_TYPES = {
  steps: "step",
  tool_calls: "tool_call",
  tags: "tag",
  gaps: "gap",
  feedback: "feedback",
} as const satisfies Record<RecordList, string>;

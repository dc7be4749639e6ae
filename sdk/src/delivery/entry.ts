import type { Bytes } from "../core/bytes.ts";
import type {
  FeedbackRecord,
  GapRecord,
  RecordList,
  RequestDelta,
  StepRecord,
  TagRecord,
  ToolCallRecord,
} from "../core/wire.ts";
import type { CompactRequest } from "./delta-bases.ts";

export type WireFields = Partial<
  StepRecord & ToolCallRecord & TagRecord & FeedbackRecord & Omit<GapRecord, "started_at">
>;

/** A record on its way to the service. Capture sets the first five members, and delivery sets the others. */
export interface Entry {
  listName: RecordList;
  /** The record as it is posted, but for a step's two bodies. */
  wireFields: WireFields;
  request?: string | Bytes;
  response?: string | Bytes;
  /** True of a gap, and of a request that is sent ahead of its step. These are counted neither as sent nor as lost. */
  isAuxiliary?: boolean;

  queuedAt?: number;
  /** Takes the place of `request` once that has been compared with recent ones. */
  compactRequest?: CompactRequest;
  /** Whether the service has been asked which chunks of the request it holds. */
  wasAskedAbout?: boolean;
  /** The request as a delta on those chunks. */
  deltaOnHeld?: RequestDelta;
  /** Roughly the memory that the entry holds, without its response. */
  heldBytes?: number;
  /** Whether a part was withheld because it could not be redacted. */
  isWithheld?: boolean;
  /** Whether a part was too large for the post that the entry was last put in. */
  isTooLargeToPost?: boolean;
  /** How often the service has answered that it does not have the base of the entry's delta. */
  missingBases?: number;
  /** Whether the entry lets the others go first after a failed post. */
  givesWay?: boolean;
}

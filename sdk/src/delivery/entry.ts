import type { Bytes } from "../core/bytes.ts";
import type { GapRecord, RecordList, StepRecord, TagRecord, ToolCallRecord } from "../core/wire.ts";
import type { CompactRequest } from "./delta-bases.ts";

/** A record on its way to the service. Capture sets the first five members, and delivery sets the others. */
export interface Entry {
  listName: RecordList;
  /** The record as it is posted, but for a step's two bodies. */
  wireFields: Partial<StepRecord & ToolCallRecord & TagRecord & Omit<GapRecord, "started_at">>;
  request?: string | Bytes;
  response?: string | Bytes;
  /** True of a gap, and of a request that is sent ahead of its step. These are counted neither as sent nor as lost. */
  isAuxiliary?: boolean;

  /** Takes the place of `request` once that has been compared with recent ones. */
  compactRequest?: CompactRequest;
  /** Roughly the memory that the entry holds, without its response. */
  heldBytes?: number;
  /** Why a part of the record was left out. */
  omissionReason?: string;
  /** Whether the entry is on its second try, because the service did not have the base of its delta. */
  isResent?: boolean;
  /** Called when the record has been stored or given up. */
  onStoredOrLost?: () => void;
}

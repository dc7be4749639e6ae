/** What the lens throws. `details` has the ids and values that the message names. */
export class ContextLensError extends Error {
  readonly code: string;
  readonly details: Record<string, unknown>;

  constructor(name: string, code: string, message: string, details: Record<string, unknown> = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.name = name;
    this.code = code;
    this.details = details;
  }
}

type ErrorClass<Code> = new (message: string, details?: Record<string, unknown>) => ContextLensError & { code: Code };

const define = <Code extends string>(name: string, code: Code): ErrorClass<Code> =>
  class extends ContextLensError {
    declare readonly code: Code;
    constructor(message: string, details?: Record<string, unknown>) {
      super(name, code, message, details);
    }
  };

export const ConfigurationError = define("ConfigurationError", "INVALID_CONFIG");
export const ValidationError = define("ValidationError", "INVALID_ARGUMENT");
export const SegmentNotFoundError = define("SegmentNotFoundError", "SEGMENT_NOT_FOUND");
export const GroupNotFoundError = define("GroupNotFoundError", "GROUP_NOT_FOUND");
export const DuplicateIdError = define("DuplicateIdError", "DUPLICATE_ID");
export const InvalidStateError = define("InvalidStateError", "INVALID_STATE");
export const ProtectionError = define("ProtectionError", "PROTECTION_VIOLATION");
export const MembershipError = define("MembershipError", "MEMBERSHIP_VIOLATION");
export const CompactionError = define("CompactionError", "COMPACTION_NOT_SHORTER");
export const SplitError = define("SplitError", "SPLIT_INVALID_OUTPUT");
export const RestoreError = define("RestoreError", "RESTORE_MISSING_CONTENT");
export const ProviderError = define("ProviderError", "PROVIDER_ERROR");
export const DisposedError = define("DisposedError", "DISPOSED");
export const DisposalError = define("DisposalError", "DISPOSAL_FAILED");

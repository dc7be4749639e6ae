// The bound on what all the trace objects of a process hold together.
//
// On Workers this module's state is shared by requests, so it holds only numbers: no request can come to await another's
// promise or do its I/O. A request that is cancelled runs no more code and cannot give its share back, so shares expire.

/** What one trace object has waiting. */
export interface Share {
  heldBytes: number;
  /** The share's owner renews it before this time, for as long as the owner runs. */
  heldUntil: number;
}

export const shares = new Set<Share>();

/** The sum of the shares. Those that have expired are forgotten. */
export function bytesHeldByProcess(): number {
  const now = Date.now();
  let total = 0;
  for (const share of shares) {
    if (share.heldUntil < now) shares.delete(share);
    else total += share.heldBytes;
  }
  return total;
}

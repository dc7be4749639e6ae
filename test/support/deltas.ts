// Long runs in the delta form, as the SDK would post them.
import { createHash } from "node:crypto";
import { findPieces } from "../../sdk/src/core/delta.ts";

const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** Gives a function that turns each step of one trace, in order, into a delta on the one before. */
export function deltaEncoder() {
  let base;
  return ({ request, ...step }) => {
    const [was, bytes] = [base, Buffer.from(request)];
    base = { bytes, sha256: sha256(bytes) };
    if (!was) return { ...step, request };
    const ops = findPieces(was.bytes, bytes).map((piece) =>
      Array.isArray(piece) ? piece : Buffer.from(piece).toString(),
    );
    return { ...step, request_delta: { base: was.sha256, sha256: base.sha256, size: bytes.length, ops } };
  };
}

import { bodyField, type Bytes, isText, readAll, sha256, toBytes, toText } from "./core/bytes.ts";
import { findPieces, weigh } from "./core/delta.ts";
import type { DeltaOp } from "./core/wire.ts";
import { MAX_BASES } from "./limits.ts";

/**
 * A request on its way to the service. Once compacted it holds the `request`, or `ops` on `base`, or both, so a long
 * backlog costs only what is new in it.
 */
export interface RequestBody {
  request?: string | Bytes;
  base?: RequestBody;
  ops?: DeltaOp[];
  /** Roughly the memory that only this one holds. */
  weight?: number;
  /** These two are set by `compact`. */
  size?: number;
  sha256?: Promise<string>;
  /** Whether the service holds it, or will from the post that is being put together. */
  sent?: boolean;
}

/** Expresses `body` against the best of `recent` (newest first), and adds it to them. */
export function compact(body: RequestBody, recent: RequestBody[]): void {
  if (body.request === undefined || body.sha256) return;
  const bytes = (body.request = toBytes(body.request));
  body.size = body.weight = bytes.length;
  body.sha256 = sha256(bytes);
  for (const base of recent) {
    if (body.weight < bytes.length / 4) break;
    const pieces = findPieces(base.request as Bytes, bytes);
    try {
      if (weigh(pieces) < body.weight - 200) {
        body.ops = pieces.map((piece) => (Array.isArray(piece) ? piece : toText(piece)));
        body.base = base;
        body.weight = weigh(pieces);
      }
    } catch {
      // Not text, so it travels whole.
    }
  }
  recent.unshift(body);
  for (const old of recent.splice(MAX_BASES)) if (old.base) old.request = undefined;
}

export async function bytesOf({ request, base, ops }: RequestBody): Promise<Bytes> {
  if (request) return request as Bytes;
  // oxlint-disable-next-line typescript/await-thenable -- waiting first keeps a long chain off the stack
  const from = await bytesOf(await base!);
  return readAll(new Blob(ops!.map((op) => (isText(op) ? op : from.subarray(op[0], op[0] + op[1])))));
}

/** The request's field in a step: a delta if the service has its base, or else the whole. */
export const requestField = async (body: RequestBody): Promise<object> =>
  body.base?.sent
    ? { request_delta: { base: await body.base.sha256, size: body.size, sha256: await body.sha256, ops: body.ops } }
    : bodyField("request", await bytesOf(body));

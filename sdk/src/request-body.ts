import { bodyField, type Bytes, isText, readAll, sha256, toBytes, toText } from "./bytes.ts";
import { findPieces, weigh } from "./delta.ts";
import type { DeltaOp } from "./wire.ts";

/**
 * A request on its way to the service. Once compacted it holds its `body`, or `ops` on `base`, or both, so a long
 * backlog costs only what is new in it.
 */
export interface RequestBody {
  body?: string | Bytes;
  base?: RequestBody;
  ops?: DeltaOp[];
  /** Roughly the memory that only this request holds. */
  weight: number;
  /** These two are set by `compact`. */
  size?: number;
  sha256?: Promise<string>;
  /** Whether the service holds it, or will from the post that is being put together. */
  sent?: boolean;
}

const MAX_BASES = 3;

export const requestBody = (body: string | Bytes): RequestBody => ({ body, weight: body.length });

/** Expresses `request` against the best of `recent` (newest first), and adds it to them. */
export function compact(request: RequestBody | undefined, recent: RequestBody[]): void {
  if (!request || request.sha256) return;
  const bytes = (request.body = toBytes(request.body!));
  request.size = request.weight = bytes.length;
  request.sha256 = sha256(bytes);
  for (const base of recent) {
    if (request.weight < bytes.length / 4) break;
    const pieces = findPieces(base.body as Bytes, bytes);
    try {
      if (weigh(pieces) < request.weight - 200) {
        request.ops = pieces.map((piece) => (Array.isArray(piece) ? piece : toText(piece)));
        request.base = base;
        request.weight = weigh(pieces);
      }
    } catch {
      // Not text, so it travels whole.
    }
  }
  recent.unshift(request);
  for (const old of recent.splice(MAX_BASES)) if (old.base) old.body = undefined;
}

async function bytesOf({ body, base, ops }: RequestBody): Promise<Bytes> {
  if (body) return body as Bytes;
  // Waiting first keeps a long chain off the stack.
  const from = await Promise.resolve(base!).then(bytesOf);
  return readAll(new Blob(ops!.map((op) => (isText(op) ? op : from.subarray(op[0], op[0] + op[1])))));
}

/** The request's field in a step: a delta if the service has its base, or else the whole. */
export async function requestField(request: RequestBody): Promise<object> {
  // A slow call is posted twice, and the second time it is its own base.
  const [base, ops] = request.sent ? [request, [[0, request.size]]] : [request.base, request.ops];
  return base?.sent
    ? { request_delta: { base: await base.sha256, sha256: await request.sha256, size: request.size, ops } }
    : bodyField("request", await bytesOf(request));
}

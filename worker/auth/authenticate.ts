import { timingSafeEqual } from "node:crypto";
import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { sha256 } from "../text.ts";

const OWNER_KEY_LENGTH = 24;

export interface Caller {
  project: string;
}

export function authenticate(request: Request, env: Env): Caller {
  const ownerKey = env.CTXTRAIL_ADMIN_KEY?.trim() ?? "";
  if (ownerKey.length < OWNER_KEY_LENGTH) {
    throw new ServiceError(
      "not_configured",
      `The service serves no data until its secret CTXTRAIL_ADMIN_KEY is set, to at least ${OWNER_KEY_LENGTH} characters.`,
    );
  }
  const [, key] = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  if (!key) throw new ServiceError("unauthorized", "No key was sent. Add the header Authorization: Bearer KEY.");
  if (!timingSafeEqual(Buffer.from(sha256(key)), Buffer.from(sha256(ownerKey)))) {
    throw new ServiceError("unauthorized", "The key is not valid for this service. Check CTXTRAIL_KEY and the URL.");
  }
  return { project: request.headers.get("ctxtrail-project") ?? "default" };
}

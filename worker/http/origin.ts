import { type Env, listSetting } from "../env.ts";
import { ServiceError } from "../errors.ts";

export const isLoopback = ({ hostname }: URL): boolean => ["localhost", "127.0.0.1", "[::1]"].includes(hostname);

/** Refuses a page from another site. Over plain HTTP a name proves nothing, since DNS can rebind it to this machine. */
export function checkOrigin(request: Request, env: Env): void {
  const header = request.headers.get("origin");
  if (header === null) return;
  const [origin, own] = [URL.parse(header), new URL(request.url)];
  const allowed = listSetting(env.CTXTRAIL_ALLOWED_ORIGINS).map((each) => URL.parse(each)?.origin);
  const isOwn =
    origin && (own.protocol === "https:" ? origin.origin === own.origin : isLoopback(origin) && isLoopback(own));
  if (isOwn || (origin && origin.origin !== "null" && allowed.includes(origin.origin))) return;
  throw new ServiceError(
    "forbidden",
    "Requests from this Origin are refused. Add it to CTXTRAIL_ALLOWED_ORIGINS to allow them.",
  );
}

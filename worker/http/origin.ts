import { type Env, isLoopback, listSetting } from "../env.ts";

/** Whether a page at `header` may call /mcp. Over plain HTTP a name proves nothing, since DNS can rebind it. */
export function isAllowedOrigin(header: string, request: Request, env: Env): boolean {
  const [origin, own] = [URL.parse(header), new URL(request.url)];
  if (!origin || origin.origin === "null") return false;
  const isOwn = own.protocol === "https:" ? origin.origin === own.origin : isLoopback(origin) && isLoopback(own);
  return isOwn || listSetting(env.CTXTRAIL_ALLOWED_ORIGINS).some((each) => URL.parse(each)?.origin === origin.origin);
}

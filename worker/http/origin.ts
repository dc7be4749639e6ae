import { type Env, isLoopback, listSetting } from "../env.ts";

/** Whether a page at `header` may call /mcp. Over plain HTTP a name proves nothing, since DNS can rebind it. */
export function isAllowedOrigin(header: string, request: Request, env: Env): boolean {
  const origin = URL.parse(header);
  const service = new URL(request.url);
  if (!origin || origin.origin === "null") return false;
  const isSameService =
    service.protocol === "https:" ? origin.origin === service.origin : isLoopback(origin) && isLoopback(service);
  return (
    isSameService || listSetting(env.CTXTRAIL_ALLOWED_ORIGINS).some((each) => URL.parse(each)?.origin === origin.origin)
  );
}

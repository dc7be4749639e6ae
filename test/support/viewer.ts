import { OWNER_KEY } from "./service.ts";

/** The cookie of a browser that pasted `key`. Empty if the key was refused. */
export async function signIn(service, key = OWNER_KEY) {
  const body = new URLSearchParams({ key });
  const response = await service.fetch("/sign-in", { key: null, method: "POST", body, redirect: "manual" });
  return response.headers.getSetCookie()[0]?.split(";")[0] ?? "";
}

/** The parts of a trace's HTML export. */
export async function htmlParts(service, id, query = {}, between = async () => {}) {
  const parts = [];
  let cursor;
  do {
    const search = new URLSearchParams({ format: "html", ...query, ...(cursor && { cursor }) });
    const response = await service.fetch(`/v1/traces/${encodeURIComponent(id)}/export?${search}`);
    parts.push(await response.text());
    if (!response.ok) throw new Error(parts.at(-1));
    cursor = response.headers.get("ctxtrail-next-cursor");
    await between();
  } while (cursor);
  return parts;
}

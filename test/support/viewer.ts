import { OWNER_KEY } from "./service.ts";

/** The cookie of a browser that pasted `key`. Empty if the key was refused. */
export async function signIn(service, key = OWNER_KEY) {
  const body = new URLSearchParams({ key });
  const response = await service.fetch("/sign-in", { key: null, method: "POST", body, redirect: "manual" });
  return response.headers.getSetCookie()[0]?.split(";")[0] ?? "";
}

/** The parts of a trace's HTML export. */
export const htmlParts = (service, id, query = {}, between = async () => {}) =>
  service.exportParts(id, { format: "html", ...query }, {}, between);

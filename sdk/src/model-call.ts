const MODEL_PATH =
  /(\/completions|\/v1\/(messages|responses)|:(stream)?(generateContent|rawPredict)|\/model\/.+\/(converse|invoke)[\w-]*|\/language-model)\/?$/i;

/** Paths that other APIs use too, so they count only if the body names a model. */
const SHARED_PATH = /\/(messages|responses|api\/chat)\/?$/;

/** The default rule for which POSTs are model calls. */
export const looksLikeModelCall = (url: URL, body: unknown): boolean =>
  MODEL_PATH.test(url.pathname.replaceAll(/%3a/gi, ":")) ||
  (SHARED_PATH.test(url.pathname) && typeof body === "string" && /"model"\s*:/.test(body));

/** The URL without its credentials. Any parameter may be one, so only those known to be harmless stay. */
export function publicUrl(url: URL): string {
  const kept = [...url.searchParams].filter(([name]) => /^(\$?alt|api-version|beta)$/.test(name));
  return `${url.protocol}//${url.host}${url.pathname}${kept.length ? `?${new URLSearchParams(kept).toString()}` : ""}`;
}

import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import { PHRASES_HEADER, phrasesIn } from "../phrase.ts";

/** A reply in JSON. A client that has its own names for tools and arguments can ask for the phrases in it as data. */
export function jsonReply(c: Context, body: object, status: ContentfulStatusCode): Response {
  const phrases = c.req.header(PHRASES_HEADER) === "true" ? phrasesIn(body) : [];
  return c.json<object, ContentfulStatusCode>(phrases.length > 0 ? { ...body, phrases } : body, status);
}

import type { Context } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as z from "zod";
import { PHRASES_HEADER, phrasesIn } from "../phrase.ts";

const partSchema = z.union([
  z.string(),
  z.object({ tool: z.string(), view: z.enum(["raw", "outline"]).optional() }),
  z.object({ route: z.string().describe("A GET route under /v1.") }),
  z.object({ argument: z.string(), value: z.string().optional() }),
  z.object({ field: z.string().describe("A field of the result.") }),
  z.object({
    next_step: z
      .array(z.unknown())
      .describe("More parts. They are advice, to leave out if the client lacks something that they mention."),
  }),
]);

export const placedPhraseSchema = z.object({
  path: z.array(z.union([z.string(), z.int()])).describe("The keys that lead to the string in this reply."),
  parts: z.array(partSchema).describe("The string's text, with what it mentions as data."),
});

/** What `jsonReply` can add to a reply, for its description in OpenAPI. */
export const phrasesField = {
  phrases: z.array(placedPhraseSchema).optional().describe(`Only with the header ${PHRASES_HEADER}.`),
};

/** A reply in JSON. A client that has its own names for tools and arguments can ask for the phrases in it as data. */
export function jsonReply(c: Context, body: object, status: ContentfulStatusCode): Response {
  const phrases = c.req.header(PHRASES_HEADER) === "true" ? phrasesIn(body) : [];
  return c.json<object, ContentfulStatusCode>(phrases.length > 0 ? { ...body, phrases } : body, status);
}

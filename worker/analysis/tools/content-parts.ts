// A tool's result that is a list of content parts, as MCP tools return.
import { array, asText, type JsonObject, object, string } from "../../formats/json.ts";

/** A part that is not text. */
export interface Attachment {
  /** Whether it is only an address, which reaches a model as text. */
  isLink: boolean;
  /** The start of its data or its address, by which it can be found in a text. */
  start: string;
}

export interface ContentParts {
  text: string;
  attachments: Attachment[];
}

const PART_TYPE = /^(\w+_)?(text|image|audio|resource)(_url|_link)?$/;
const START_LENGTH = 64;
const MAX_ATTACHMENTS = 64;

function attachmentOf(part: JsonObject): Attachment[] {
  const { audience } = object(part.annotations);
  // MCP lets a server mark a part as being for the user alone.
  if (Array.isArray(audience) && !audience.includes("assistant")) return [];
  const isLink = part.type === "resource_link";
  const content = string(isLink ? part.uri : (part.data ?? object(part.resource).blob));
  return content ? [{ isLink, start: content.slice(0, START_LENGTH) }] : [];
}

/**
 * What is meant for the model, if `value` also holds an artifact that is meant for the program. A LangChain tool returns
 * the pair `[content, artifact]`, and its `ToolMessage` has both as fields, under `kwargs` once it is serialised.
 */
export function contentBesideArtifact(value: unknown): unknown {
  const message = object(object(value).kwargs ?? value);
  if ("artifact" in message) return message.content;
  if (!Array.isArray(value) || value.length !== 2) return undefined;
  const [content] = value;
  return typeof content === "string" || contentPartsOf(content) ? content : undefined;
}

/** Undefined if `value` is no such list, and has none as its `content`. */
export function contentPartsOf(value: unknown): ContentParts | undefined {
  const parts = array(object(value).content ?? value).map(object);
  if (parts.length === 0 || !parts.every((part) => PART_TYPE.test(asText(part.type)))) return undefined;
  return {
    text: parts.flatMap((part) => string(part.text ?? object(part.resource).text) ?? []).join("\n"),
    attachments: parts.flatMap(attachmentOf).slice(0, MAX_ATTACHMENTS),
  };
}

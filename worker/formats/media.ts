import { imageMeta } from "image-meta";
import { formatNumber } from "../numbers.ts";
import { clip, sha256 } from "../text.ts";
import { isObject, type JsonObject, object, string } from "./json.ts";
import type { Media } from "./types.ts";

const DATA_URL = /^data:([^;,]{0,100})(?:;[^;,]{1,100}){0,4}?;base64,/i;
const MEASURED_TYPES = /^image(\/(png|jpe?g|gif|webp))?$/i;
/** Bedrock names a format where others give a MIME type. */
const BEDROCK_FORMATS = [
  { pattern: /^(png|jpeg|gif|webp)$/, family: "image" },
  { pattern: /^(mkv|mov|mp4|webm|flv|mpeg|mpg|wmv|three_gp)$/, family: "video" },
  { pattern: /^(mp3|opus|wav|aac|flac|ogg|m4a|pcm)$/, family: "audio" },
  { pattern: /^pdf$/, family: "application" },
];

function dimensions(bytes: Uint8Array): Pick<Media, "width" | "height"> {
  try {
    const { width, height } = imageMeta(bytes);
    return { width, height };
  } catch {
    return {};
  }
}

/** The AI SDK writes `image/*` for an image of any type. */
const typeName = (type: string): string =>
  /^([\w.+-]{1,40}(?:\/[\w.+-]{1,80})?)(?:\/\*|;.*)?$/.exec(type)?.[1] ?? "file";

function decode(type: string, base64: string): Media {
  const bytes = Buffer.from(base64, "base64");
  return {
    type: typeName(type),
    bytes: bytes.length,
    sha256: sha256(bytes),
    ...(MEASURED_TYPES.test(typeName(type)) && dimensions(bytes)),
  };
}

function fromDataUrl(url: string): Media | undefined {
  const header = DATA_URL.exec(url);
  return header ? decode(header[1] ?? "", url.slice(header[0].length)) : undefined;
}

/** Bedrock and the AI SDK keep the bytes one level below their type. */
function nestedMedia(owner: JsonObject, key: string, { bytes, data }: JsonObject): Media | undefined {
  if (key === "data" && typeof data === "string") return inlineMedia({ mediaType: owner.mediaType, data }, key);
  if (key !== "source" || typeof bytes !== "string" || !(owner.format ?? owner.name)) return undefined;
  const format = string(owner.format) ?? "";
  const family = BEDROCK_FORMATS.find(({ pattern }) => pattern.test(format))?.family;
  return decode(family ? `${family}/${format}` : "file", bytes);
}

/** The media that the field `key` of `owner` holds in base64, if it does. */
function inlineMedia(owner: JsonObject, key: string): Media | undefined {
  const value = owner[key];
  if (isObject(value)) return nestedMedia(owner, key, value);
  if (typeof value !== "string") return undefined;
  if (key === "url" || key === "image_url" || key === "file_data") {
    return fromDataUrl(value) ?? (key === "file_data" ? decode("file", value) : undefined);
  }
  if (key === "result" && owner.type === "image_generation_call") return decode("image/png", value);
  if (key !== "data" || owner.type === "text") return undefined;
  const type = string(owner.media_type ?? owner.mediaType ?? owner.mimeType ?? owner.mime_type);
  // Up to version 6, the AI SDK puts a URL in the same field.
  if (type !== undefined) return /^\w{1,20}:/.test(value) ? fromDataUrl(value) : decode(type, value);
  return owner.format === "wav" || owner.format === "mp3" ? decode(`audio/${owner.format}`, value) : undefined;
}

/** The image, document or sound that a content part holds or points to. */
export function mediaOf(part: JsonObject, type: string): Media {
  const owners = [part, ...Object.values(part).filter(isObject)];
  const detail = string(part.detail ?? object(part.image_url).detail);
  for (const owner of owners) {
    for (const key of Object.keys(owner)) {
      const media = inlineMedia(owner, key);
      if (media) return { ...media, detail };
    }
  }
  const references = owners.map(
    (owner) => string(owner.url ?? owner.file_url ?? owner.file_id) ?? string(owner.image_url),
  );
  return { type: typeName(type), reference: references.find(Boolean), detail };
}

export function describeMedia(media: Media): string {
  const facts = [
    media.type,
    media.width !== undefined && `${media.width}×${media.height}`,
    media.bytes !== undefined && `${formatNumber(media.bytes)} bytes`,
    media.sha256 && `sha256 ${media.sha256}`,
    media.reference && clip(media.reference, 2000),
  ];
  return `[${facts.filter(Boolean).join(", ")}]`;
}

/** A copy of a provider's JSON in which a description stands in for each base64 image, document or sound. */
export function withoutMedia(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutMedia);
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => {
      const media = inlineMedia(value, key);
      return [key, media ? describeMedia(media) : withoutMedia(child)];
    }),
  );
}

// The list of formats. A new format is its folder, and an entry here.
import { aiSdk } from "./ai-sdk/index.ts";
import { anthropicMessages } from "./anthropic-messages/index.ts";
import { bedrockConverse } from "./bedrock-converse/index.ts";
import type { FieldNames, Format, ReplyFormat } from "./format.ts";
import { gemini } from "./gemini/index.ts";
import { ollamaChat } from "./ollama-chat/index.ts";
import { openaiChat } from "./openai-chat/index.ts";
import { openaiResponses } from "./openai-responses/index.ts";
import type { FormatName } from "./types.ts";
import { workersAi } from "./workers-ai/index.ts";

/** From the most general to the most particular. A new format goes at the end. */
const LISTED: Format[] = [openaiChat, openaiResponses, anthropicMessages, gemini, bedrockConverse, aiSdk];

export const FORMAT_NAMES: FormatName[] = LISTED.map(({ name }) => name);

/** In the order in which they are tried: any body with `messages` that no other format claims is taken for Chat. */
export const FORMATS: Format[] = LISTED.toReversed();
export const REPLY_FORMATS: ReplyFormat[] = [...FORMATS, ollamaChat, workersAi];

/** The format that a request was read in. */
export function formatOf(request: { format: FormatName }): Format {
  const format = FORMATS.find(({ name }) => name === request.format);
  if (!format) throw new Error(`No format is named ${request.format}.`);
  return format;
}

/** What to tell a user whose stream in this format had no usage. Undefined if there is nothing that they can do. */
export const streamUsageRemedyOf = (format: FormatName | undefined): string | undefined =>
  REPLY_FORMATS.find(({ name }) => name === format)?.streamUsageRemedy;

/** The fields of one kind in all formats, because two requests that are compared need not be in the same one. */
export const fieldNames = (kind: keyof FieldNames): Set<string> =>
  new Set(FORMATS.flatMap(({ fields }) => fields[kind] ?? []));

// Finds the field of a request that a provider's error names.
import { isObject, type JsonObject } from "../json.ts";
import { keyOf } from "../gemini/fields.ts";
import type { ProviderError } from "../types.ts";

/**
 * The APIs' own field names, in camelCase. A path is shown as our words, so it ends before any other key: that one would
 * be the request's text. `model` is left out, since a model that is not found is no fault in the request's form.
 */
const FIELDS = new Set(
  `messages input contents prompt system systemInstruction instructions tools functions toolConfig toolChoice
   role content parts text type id name description source data url image imageUrl file fileData inlineData mimeType
   mediaType signature thoughtSignature summary encryptedContent reasoningContent status cacheControl ttl citations
   toolCalls toolCallId toolUseId callId function arguments output functionCall functionResponse args response toolUse
   toolResult toolSpec functionDeclarations parameters inputSchema strict schema jsonSchema format responseFormat
   responseSchema responseMimeType generationConfig inferenceConfig additionalModelRequestFields outputConfig
   maxTokens maxCompletionTokens maxOutputTokens temperature topP topK n seed stop stopSequences presencePenalty
   frequencyPenalty logprobs logitBias parallelToolCalls stream streamOptions store include truncation verbosity
   thinking thinkingConfig thinkingBudget thinkingLevel budgetTokens reasoning reasoningEffort effort serviceTier speed
   metadata user previousResponseId previousMessageId conversation thread diagnostics cachedContent contextManagement
   promptCacheKey promptCacheRetention promptCacheOptions safetySettings`.split(/\s+/),
);

/** Providers write `messages[1].content`, `messages.1.content` and `messages.[1].content`. */
const PATH = /[A-Za-z_]\w*(?:\.?\[\d+\]|\.\w+)*/g;
const MAX_READ = 2000;

const camelCase = (name: string): string =>
  name.replaceAll(/_([a-z])/g, (_all, letter: string) => letter.toUpperCase());

/** As much of a written path as the body has, in our notation. It is empty if the body lacks even its first field. */
function resolve(written: string, body: JsonObject): string {
  // Bedrock's validator counts a list's items from 1 where it says `member`, so such a path ends at the list.
  const steps = written.replace(/^GenerateContentRequest\.|\.\d+\.member.*/g, "").match(/\w+/g) ?? [];
  let value: unknown = body;
  let path = "";
  for (const step of steps) {
    if (Array.isArray(value) && /^\d+$/.test(step) && Number(step) < value.length) {
      value = value[Number(step)];
      path += `[${Number(step)}]`;
      continue;
    }
    const name = camelCase(step);
    if (!isObject(value) || !FIELDS.has(name)) break;
    const key = keyOf(value, name);
    if (!Object.hasOwn(value, key)) break;
    value = value[key];
    path += path === "" ? key : `.${key}`;
  }
  return path;
}

/** Whether the word is written as a field is. "Your input is flagged" names none, though the request has `input`. */
function isWrittenAsField({ 0: word, index, input }: RegExpExecArray): boolean {
  const isQuoted = /['"`]/.test(input[index - 1] ?? "");
  const isLabel = index === 0 && input[word.length] === ":";
  return isQuoted || isLabel || /[._[]/.test(word);
}

/** The path of the first field that the error names and the request has. */
export function fieldNamedIn({ param, message }: ProviderError, body: JsonObject): string | undefined {
  const inMessage = [...message.slice(0, MAX_READ).matchAll(PATH)].filter(isWrittenAsField).map(([word]) => word);
  return [param ?? "", ...inMessage].map((written) => resolve(written, body)).find(Boolean);
}

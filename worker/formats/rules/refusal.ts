// What in a request can account for the provider's refusal of it.
import { isWithin } from "../paths.ts";
import { formatOf } from "../registry.ts";
import type { ParsedRequest, ProviderError } from "../types.ts";
import { type BrokenRule, RULES } from "./catalogue.ts";
import { checkTemplateOrder } from "./chat-templates.ts";
import { fieldNamedIn } from "./named-field.ts";

export interface Refusal {
  /** The broken rules that the provider's words bear out. */
  confirmed: BrokenRule[];
  /** If the provider gave no reason: every rule that the request breaks. */
  suspected: BrokenRule[];
  /** The path of the field that the provider names. */
  namedField: string | undefined;
}

/** 404 is for an id that the provider does not know. The other statuses are about the caller, or the request's size. */
const INVALID_STATUSES = [400, 404, 422];

/** llama.cpp and LM Studio answer with status 500 when a chat template rejects the messages. */
const TEMPLATE_ERROR = /\bjinja\b/i;

/** A message that says only that something is wrong. */
const NO_REASON =
  /^\W*((the )?request contains an invalid argument|(invalid|bad|malformed) (request|argument|input)( body| parameters?)?|improperly formed request|provider returned error)?\W*$/i;

/** Whether the provider refused the request for its form. An input that is too long is a matter of its own. */
export const isRefusedAsInvalid = (status: number | undefined, error: ProviderError): boolean =>
  (INVALID_STATUSES.includes(status ?? 0) || TEMPLATE_ERROR.test(error.message)) && !error.overflow;

const topFieldOf = (path: string): string | undefined => path.split(/[.[]/)[0];

export function explainRefusal(request: ParsedRequest, error: ProviderError): Refusal {
  const broken = formatOf(request).checkRequest(request);
  const message = error.upstream ?? error.message;
  const namedField = fieldNamedIn({ ...error, message }, request.body);
  const ofTemplate = request.format === "openai-chat" ? checkTemplateOrder(request.blocks) : [];
  const worded = [...broken, ...ofTemplate]
    .filter(({ rule }) => RULES[rule].wording.test(message.slice(0, 2000)))
    .filter(({ path }) => namedField === undefined || topFieldOf(path) === topFieldOf(namedField));
  // Of several places, the provider may name one. It counts messages in its own way, so another place is no disproof.
  const atField = worded.filter(({ path }) => namedField && (isWithin(path, namedField) || isWithin(namedField, path)));
  return {
    confirmed: atField.length > 0 ? atField : worded,
    suspected: NO_REASON.test(message.slice(0, 200)) ? broken : [],
    namedField,
  };
}

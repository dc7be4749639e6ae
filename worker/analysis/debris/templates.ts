// Variables that a template left unfilled.
import { type Arrival, isOutput } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import { around, isInCode, isQuoted, type Spot, spotsOf } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

/** `{{name}}` with the variants of Jinja, Go, n8n and Dify, then `${name}` and `{name}`, `%(name)s` and `<%= name %>`. */
const VARIABLE =
  /\{\{ ?[#$.]?[A-Za-z_][\w.#-]{0,60}(?: ?\| ?\w{1,20})? ?\}\}|[$#]?\{[A-Za-z_][\w.]{1,60}\}|%\(\w{1,60}\)s|<%= ?[\w.@]{1,60} ?%>/g;
/** Names of what a program gives to a model, as opposed to what it asks the model to fill in. */
const INPUT_NAME =
  /context|question|query|input|history|scratchpad|documents?|docs|memor(y|ies)|instructions|today|(?<![a-z])(date|now|tools)|current|user|customer|company|persona|language|locale|timezone/i;

const TALK_OF_TEMPLATES =
  /templat|placeholder|variable|merge (field|tag)|handlebars|mustache|jinja|liquid|syntax|interpolat|substitut|braces|brackets|verbatim|(filled|fills?) (them |it |these )?in|replace[ds]?\b|\b(tokens?|macros?)\b|translat|locali[sz]/i;
const TALK_REACH = 600;
/** What introduces a pattern for the model's own output. */
const SHOWS_FORMAT = /\b(format|pattern|form|example|e\.g|like this|such as|as follows|structure|shape)s?\b/i;
const FORMAT_REACH = 240;
const ASKS_TO_WRITE =
  /\b(write|use|keep|leave|insert|put|include|preserve|say|start|begin|end|sign|run|call)\b[^.!?]*$/i;

function isMention(spot: Spot): boolean {
  const { text, at, lineBefore, lineAfter } = spot;
  // A route such as /users/{id}, a file's name, or a formula such as \frac{input}{2}.
  const isInName = /[\w/\\=^{}]$/.test(lineBefore) || /^[/{_]/.test(lineAfter);
  if (isInName || isQuoted(spot) || isInCode(spot) || ASKS_TO_WRITE.test(lineBefore)) return true;
  return (
    SHOWS_FORMAT.test(text.slice(Math.max(0, at - FORMAT_REACH), at)) ||
    TALK_OF_TEMPLATES.test(around(spot, TALK_REACH))
  );
}

/** `${USER}`, and `{RetryContext}` as documentation names a type. */
const SHELL_OR_TYPE = /^(\$\{[A-Z]+|\{[A-Z][a-z][A-Za-z]*)\}$/;

/** Prompts use single braces for much else, so these count only with a telling name. */
const isTelling = ({ found }: Spot): boolean =>
  /^(\{\{|%|<)/.test(found) || (INPUT_NAME.test(found) && !SHELL_OR_TYPE.test(found));

/** A person may paste a template. A program's own has an input's name, as all of a line or of a labelled field. */
const isInputSlot = ({ found, lineBefore, lineAfter }: Spot): boolean =>
  INPUT_NAME.test(found) && /(^|[:>])\s*$/.test(lineBefore) && /^\s*($|<\/)/.test(lineAfter);

export function unrenderedVariable(arrival: Arrival): Debris | undefined {
  const { block } = arrival;
  if (isOutput(arrival) || isAssistant(block)) return undefined;
  const spot = spotsOf(block.text, VARIABLE)
    .filter(block.role === "system" ? isTelling : isInputSlot)
    .find((each) => !isMention(each));
  if (!spot) return undefined;
  return {
    cause: "unrendered_variable",
    severity: spot.found === block.text.trim() ? "high" : "medium",
    predicate: "has a template's variable in place of its value",
    at: spot.at,
  };
}

// Variables that a template left unfilled.
import { type Arrival, isOutput } from "../account/arrivals.ts";
import { isAssistant } from "../context/turns.ts";
import { around, isInCode, isQuoted, type Spot, spotsOf, standsForName } from "../text/mentions.ts";
import type { Debris } from "./debris.ts";

/** An expression of n8n, a statement of Jinja, `{{name}}` with its variants, then `${name}` and `{name}`, `%(name)s` and `<%= name %>`. */
const VARIABLE =
  /\{\{ ?\$[^{}\n]{1,100}\}\}|\{%-? (?:for|if) [^%\n]{1,100}%\}|\{\{ ?[#$.]?[A-Za-z_][\w.#-]{0,60}(?: ?\| ?\w{1,20})? ?\}\}|[$#]?\{[A-Za-z_][\w.]{1,60}\}|%\(\w{1,60}\)s|<%= ?[\w.@]{1,60} ?%>/g;
/** Names of what a program gives to a model, as opposed to what it asks the model to fill in. */
const INPUT_NAME =
  /context|question|query|input|history|scratchpad|documents?|docs|memor(y|ies)|instructions|today|(?<![a-z])(date|now|tools)|current|user|customer|company|persona|language|locale|timezone|(assistant|agent|bot)_?name/i;

const TALK_OF_TEMPLATES =
  /templat|placeholder|variable|merge (field|tag)|handlebars|mustache|jinja|liquid|syntax|interpolat|substitut|braces|brackets|verbatim|(filled|fills?) (them |it |these )?in|replace[ds]?\b|\b(tokens?|macros?)\b|unchanged|intact|platzhalter|vorlage|plantilla|variáve|modèle|шаблон|переменн|变量|模板|占位|変数|テンプレート/i;
const TALK_REACH = 600;
/** What introduces a pattern for the model's own output. */
const SHOWS_FORMAT = /\b(format|pattern|form|example|e\.g|like this|such as|as follows|structure|shape|exactly)s?\b/i;
const FORMAT_REACH = 240;
const ASKS_TO_WRITE =
  /\b(write|use(?! $)|greet|cite|keep|leave|insert|put|include|preserve|say|start|begin|end|sign|run|call)\b[^.!?]*$/i;

/** What leads up to it: its own paragraph, and the one before unless that ends in a full stop. */
const leadOf = ({ text, at }: Spot): string =>
  text
    .slice(Math.max(0, at - FORMAT_REACH), at)
    .split(/[.!]\n\s*\n/)
    .at(-1) ?? "";

/** Whether it is all that quotation marks hold after a label, as in `The user asked: "{{query}}"`. */
const isQuotedInput = ({ found, lineBefore, lineAfter }: Spot): boolean =>
  INPUT_NAME.test(found) && /[^"]: "$/.test(lineBefore) && lineAfter.startsWith('"');

function isMention(spot: Spot): boolean {
  const { lineBefore, lineAfter } = spot;
  // A route such as /users/{id}, a file's name, or a formula such as \frac{input}{2}. GitHub Actions writes ${{ name }}.
  const isInName = /[\w/\\=^{}$]$/.test(lineBefore) || /^[/{_]/.test(lineAfter);
  if (isInName || isInCode(spot) || ASKS_TO_WRITE.test(lineBefore)) return true;
  if (isQuoted(spot) && !isQuotedInput(spot)) return true;
  return SHOWS_FORMAT.test(leadOf(spot)) || TALK_OF_TEMPLATES.test(around(spot, TALK_REACH));
}

/** `${USER}`, and `{RetryContext}` as documentation names a type. */
const SHELL_OR_TYPE = /^(\$\{[A-Z]+|\{[A-Z][a-z][A-Za-z]*)\}$/;

/** Prompts use single braces for much else, so these count only with a telling name, or where a name must stand. */
function isTelling(spot: Spot): boolean {
  const { found } = spot;
  if (/^(\{[{%]|%|<)/.test(found)) return true;
  return (INPUT_NAME.test(found) || standsForName(spot)) && !SHELL_OR_TYPE.test(found);
}

/** What frameworks fill into a task. People paste these only when they ask about a prompt. */
const TASK_VARIABLE = /^\{+ ?(context|question|query|input|topic|task|current_\w+) ?\}+$/;

/** A person may paste a template. A program's own has an input's name, as all of a line or of a labelled field. */
const isInputSlot = ({ text, found, lineBefore, lineAfter }: Spot): boolean =>
  (TASK_VARIABLE.test(found) && !/\bprompts?\b/i.test(text)) ||
  (INPUT_NAME.test(found) && /(^|[:>])\s*$/.test(lineBefore) && /^\s*($|<\/)/.test(lineAfter));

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

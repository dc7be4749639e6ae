// A tool that is offered with no parameters, though it needs some. Many tools need none, so something else must show it.
import { array, isObject, type JsonObject, object, parseJson, string } from "../../../formats/json.ts";
import { clip } from "../../../text.ts";
import type { ContextBlock } from "../../context/context.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import type { Detector, StepFacts } from "../step-facts.ts";

const SCHEMA_FIELD = /^(parameters|input_?schema|parameters_?json_?schema)$/i;
/** Each admits arguments without `properties`. */
const OPEN_KEYWORDS = ["$ref", "anyOf", "oneOf", "allOf", "additionalProperties", "patternProperties"];
/** The fields of a Zod object that was serialised as it is, and never converted. */
const VALIDATOR_FIELDS = ["_def", "def", "~standard"];
const DESCRIBES_ARGUMENTS =
  /\b(?:the|a) (?:given|specified|supplied) \w|\bby (?:its (?:id|name)|id)\b(?<!(?:sorted|ordered|grouped) by id)|^[ \t]{0,16}(?:Args|Arguments|Parameters):\s{1,16}(?!none)\w|:param \w/im;
const ASKS_FOR_ARGUMENTS =
  /missing (?:\d+ )?required|\b(?:is|are) (?:a )?required|field required|required (?:argument|parameter|property|field)|invalid (?:arguments|params|input)|"Required"/i;

interface Definition {
  description: string;
  parameters: JsonObject;
}

/** Undefined for a tool that takes free text, is the provider's own, or is a group of tools. */
function definitionOf({ text, isBuiltIn }: ContextBlock): Definition | undefined {
  const tool = object(parseJson(text));
  if (isBuiltIn || (tool.type !== undefined && tool.type !== "function")) return undefined;
  const fields = isObject(tool.function) ? tool.function : tool;
  const schema = object(Object.entries(fields).find(([name]) => SCHEMA_FIELD.test(name))?.[1]);
  return { description: string(fields.description) ?? "", parameters: isObject(schema.json) ? schema.json : schema };
}

const isEmpty = ({ parameters }: Definition): boolean =>
  Object.keys(object(parameters.properties)).length === 0 && !OPEN_KEYWORDS.some((keyword) => parameters[keyword]);

const isSchemaOf = (name: string | undefined) => (block: ContextBlock) =>
  block.kind === "tool_schema" && block.name === name;

/** What shows that a newly offered tool with no parameters needs some. */
function signOfNeed(
  block: ContextBlock,
  { description, parameters }: Definition,
  { parent }: StepFacts,
): string | undefined {
  if (VALIDATOR_FIELDS.some((name) => name in parameters))
    return "a validator's own fields stand in place of its schema";
  if (array(parameters.required).length > 0) return "its schema requires some";
  const earlier = parent?.context.blocks.find(isSchemaOf(block.name));
  const was = earlier && definitionOf(earlier);
  if (was && !isEmpty(was) && was.description === description) return "it had some in the step before";
  return DESCRIBES_ARGUMENTS.test(description) ? "its description speaks of some" : undefined;
}

const toObservation = ({ path, name, text }: ContextBlock, sign: string): Observation => ({
  cause: "emptied_schema",
  severity: "medium",
  detail: `A tool is offered with no parameters, though ${sign}.`,
  byteDelta: 0,
  evidence: { path, tool: name && clip(name, SNIPPET_LENGTH), after: clip(text, 2 * SNIPPET_LENGTH) },
});

/** Bounds the work on a step that has thousands of tools or results. */
const MAX_CHECKED = 256;
const ERROR_LENGTH = 600;

export const emptiedSchemas: Detector = (facts) => {
  const { arrivals, context } = facts;
  const offered = arrivals.filter(({ block }) => block.kind === "tool_schema").slice(0, MAX_CHECKED);
  const suspected = offered.flatMap(({ block }) => {
    const definition = definitionOf(block);
    const sign = definition && isEmpty(definition) ? signOfNeed(block, definition, facts) : undefined;
    return sign ? toObservation(block, sign) : [];
  });

  const calledBare = arrivals.filter(({ askedBy }) => askedBy?.kind === "tool_call" && /^(\{\})?$/.test(askedBy.text));
  const proven = calledBare.slice(0, MAX_CHECKED).flatMap(({ block }) => {
    if (block.text.length > ERROR_LENGTH || !ASKS_FOR_ARGUMENTS.test(block.text)) return [];
    if (!block.isError && !/error|invalid|missing|validation/i.test(block.text)) return [];
    const schema = context?.blocks.find(isSchemaOf(block.name));
    const definition = schema && definitionOf(schema);
    return schema && definition && isEmpty(definition)
      ? toObservation(schema, "it refused a call for lack of them")
      : [];
  });
  return [...suspected, ...proven];
};

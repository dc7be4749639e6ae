// A provider's message as text to read and to diff. What has no plainer form is shown as its JSON.
import { plural } from "../../worker/numbers.ts";
import { asText } from "./values.ts";

type Fields = Record<string, unknown>;

const fieldsOf = (value: unknown): Fields | undefined =>
  typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Fields) : undefined;

/** Fields that only the provider can read. They are often longer than the text beside them. */
const OPAQUE = /^(signature|thought_?signature|encrypted_content)$/i;

const labelled = (fields: Fields): string[] =>
  Object.entries(fields).flatMap(([key, value]) => {
    if (value == null || (Array.isArray(value) && value.length === 0)) return [];
    return `${key}: ${typeof value === "string" && OPAQUE.test(key) ? `[${plural(value.length, "character")}]` : asText(value)}`;
  });

/** Anthropic's thinking, Bedrock's reasoning, and the Responses API's reasoning and compaction items. */
function reasoningLines(fields: Fields): string[] | undefined {
  const converse = fieldsOf(fieldsOf(fields.reasoningContent)?.reasoningText);
  const { type = "reasoning", thinking, text, summary, content, ...rest } = converse ?? fields;
  if (!converse && !["thinking", "reasoning", "compaction"].includes(asText(fields.type))) return undefined;
  return [
    `${asText(type)}:`,
    ...[...partLines([thinking, text, summary, content]), ...labelled(rest)].map((line) => `  ${line}`),
  ];
}

function partLines(part: unknown): string[] {
  if (Array.isArray(part)) return part.flatMap(partLines);
  const fields = fieldsOf(part);
  if (!fields) return part == null ? [] : asText(part).split("\n");
  const reasoning = reasoningLines(fields);
  if (reasoning) return reasoning;
  const { type: _, text, ...rest } = fields;
  if (typeof text === "string") return [...text.split("\n"), ...labelled(rest)];

  const call = fieldsOf(fields.function ?? fields.functionCall ?? fields.toolUse) ?? fields;
  const input = call.arguments ?? call.input ?? call.args;
  if (typeof call.name === "string" && input !== undefined) {
    const id = fields.call_id ?? fields.id ?? call.toolUseId;
    return `→ ${call.name}(${asText(input)})${id == null ? "" : `  id: ${asText(id)}`}`.split("\n");
  }
  const { type: __, content, output, ...about } = fieldsOf(fields.toolResult) ?? fields;
  if ((about.tool_use_id ?? about.toolUseId ?? about.call_id) === undefined) return [asText(part)];
  return [...labelled(about), ...partLines(content ?? output)];
}

export function roleOf(message: unknown): string {
  const { role, type } = fieldsOf(message) ?? {};
  return asText(role ?? type).replaceAll("\n", " ");
}

export function messageLines(message: unknown): string[] {
  const fields = fieldsOf(message);
  if (fields?.stub !== undefined)
    return [`${asText(fields.preview)} [Too large to show here. \`ctxtrail show --raw\` has all of it.]`];
  if (fields?.role === undefined) return partLines(message);
  const { role: _, type: __, content, parts, tool_calls: calls, ...rest } = fields;
  return [...labelled(rest), ...partLines([content, parts, calls])];
}

/** The messages of a response in any provider's shape, or else the whole of it. */
export function replyLines(response: unknown): string[] {
  const { choices, candidates, output, content } = fieldsOf(response) ?? {};
  const options = [choices ?? candidates ?? []]
    .flat()
    .map((each) => fieldsOf(each)?.message ?? fieldsOf(each)?.content);
  if (options.length > 1)
    return options.flatMap((each, at) => [`choice ${at}:`, ...messageLines(each).map((line) => `  ${line}`)]);
  const said = options.length > 0 ? options : (fieldsOf(output)?.message ?? output ?? content ?? response);
  return [said].flat().flatMap(messageLines);
}

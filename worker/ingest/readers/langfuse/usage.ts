// A generation's token counts, as the attributes that OpenTelemetry has for them.
import { count, type JsonObject, object } from "../../../formats/json.ts";
import { structured } from "../otlp/attributes.ts";

/** Empty if it has none. Langfuse writes 0 for a count that it was not given. */
export function usageOf(fields: JsonObject): [string, number][] {
  const details = object(structured(fields.usageDetails));
  const older = object(fields.usage);
  // Old versions also counted characters, images or seconds.
  if ((older.unit ?? fields.unit ?? "TOKENS") !== "TOKENS") return [];
  const firstCount = (...values: unknown[]): number =>
    values.map((value) => count(structured(value))).find(Boolean) ?? 0;
  const sum = (names: RegExp): number =>
    Object.entries(details).reduce((total, [name, value]) => total + (names.test(name) ? firstCount(value) : 0), 0);

  let input = sum(/^(input|input_tokens|prompt_tokens)$/);
  let output = sum(/^(output|output_tokens|completion_tokens)$/);
  // Langfuse means each token to be under one name, so `input` leaves out `input_cached_tokens`. Some integrations count
  // such tokens under both, which the total then shows.
  if (input + output !== firstCount(details.total, details.total_tokens)) {
    input += sum(/^input_(?!tokens$|modality|cache_creation_\d|ephemeral)|_input_tokens$/);
    output += sum(/^output_(?!tokens$|modality)/);
  }
  const counts = {
    input_tokens: firstCount(input, older.input, older.promptTokens, fields.promptTokens, fields.inputUsage),
    output_tokens: firstCount(
      output,
      older.output,
      older.completionTokens,
      fields.completionTokens,
      fields.outputUsage,
    ),
    cache_read_input_tokens: sum(/cached|cache_read/),
    cache_creation_input_tokens: sum(/cache_(creation|write)(_input)?(_tokens)?$/),
    reasoning_tokens: sum(/reasoning/),
  };
  return Object.entries(counts).flatMap(([name, value]) => (value > 0 ? [[`gen_ai.usage.${name}`, value]] : []));
}

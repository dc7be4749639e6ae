// Turns zod schemas into those of an OpenAPI document, where a schema with a name is written once and referred to.
import * as z from "zod";
import { inline } from "../queries/snapshots/source.ts";
import { pageArguments, stepIndex } from "../queries/support/arguments.ts";

type JsonSchema = z.core.JSONSchema.BaseSchema;
type Direction = "input" | "output";

const reference = (name: string): string => `#/components/schemas/${name}`;

const options = (io: Direction): Omit<z.core.ToJSONSchemaParams, "metadata"> => ({
  io,
  unrepresentable: "any",
  override({ zodSchema, jsonSchema: node }) {
    if (node.maximum === Number.MAX_SAFE_INTEGER) delete node.maximum;
    if (node.minimum === Number.MIN_SAFE_INTEGER) delete node.minimum;
    if (node.format === "date-time") delete node.pattern;
    // A minor version may add fields to a reply.
    if (io === "output" && node.additionalProperties === false) delete node.additionalProperties;
    // MCP advertises one type for each of these, and they take more.
    if (zodSchema === stepIndex) Object.assign(node, { type: ["integer", "string"] });
    if (zodSchema === inline) Object.assign(node, { type: ["object", "array", "string"] });
    // Over HTTP it can raise the cap too.
    if (zodSchema === pageArguments.max_bytes) node.description = "The largest page to give, in bytes.";
  },
});

/** An object's fields, as a caller gives them. */
export function fieldsOf(schema: z.ZodObject): { name: string; required: boolean; schema: JsonSchema }[] {
  const { properties = {}, required = [] } = z.toJSONSchema(schema, options("input"));
  return Object.entries(properties).map(([name, field]) => ({
    name,
    required: required.includes(name),
    schema: field as JsonSchema,
  }));
}

export class NamedSchemas {
  readonly #registry = z.registry<{ id: string }>();
  readonly #direction: Direction;

  constructor(direction: Direction, named: Record<string, z.ZodType>) {
    this.#direction = direction;
    for (const [name, schema] of Object.entries(named)) this.refer(schema, name);
  }

  /** A reference to `schema`, which gets `name` unless it has one. */
  refer(schema: z.ZodType, name: string): JsonSchema {
    const id = this.#registry.get(schema)?.id ?? name;
    this.#registry.add(schema, { id });
    return { $ref: reference(id) };
  }

  components(): Record<string, JsonSchema> {
    const { schemas } = z.toJSONSchema(this.#registry, { ...options(this.#direction), uri: reference });
    return Object.fromEntries(
      Object.entries(schemas).map(([name, { $schema: _dialect, $id: _id, ...schema }]) => [name, schema]),
    );
  }
}

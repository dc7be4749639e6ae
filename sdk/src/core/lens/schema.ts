// A few builders that give a JSON Schema and its TypeScript type at once.

declare const described: unique symbol;

export interface Schema<Value = unknown> {
  type?: string;
  enum?: readonly string[];
  minimum?: number;
  maximum?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  anyOf?: Schema[];
  [described]?: Value;
}

export type Infer<Of> = Of extends Schema<infer Value> ? Value : never;

export const text: Schema<string> = { type: "string" };
export const flag: Schema<boolean> = { type: "boolean" };
export const number: Schema<number> = { type: "number" };
export const count: Schema<number> = { type: "integer", minimum: 0 };
export const score: Schema<number> = { type: "number", minimum: 0, maximum: 1 };

export const oneOf = <Value extends string>(...values: Value[]): Schema<Value> => ({ type: "string", enum: values });
export const list = <Item>(items: Schema<Item>): Schema<Item[]> => ({ type: "array", items });
export const orNull = <Value>(schema: Schema<Value>): Schema<Value | null> => ({ anyOf: [schema, { type: "null" }] });

/** Open to more fields, because minor versions add them. */
export const object = <Fields extends Record<string, Schema>>(
  properties: Fields,
): Schema<{ [Name in keyof Fields]: Infer<Fields[Name]> }> => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});

function typeOf(value: unknown, wanted: string | undefined): string {
  if (value === null) return "null";
  if (typeof value === "number" && !Number.isFinite(value)) return "undefined";
  if (Array.isArray(value)) return "array";
  return wanted === "integer" && Number.isInteger(value) ? wanted : typeof value;
}

/** Where `value` breaks `schema`. */
export function faultsOf(schema: Schema, value: unknown, path: string): string[] {
  const { anyOf, type, minimum = -Infinity, maximum = Infinity, items, properties = {} } = schema;
  if (anyOf) return value === null ? [] : faultsOf(anyOf[0]!, value, path);
  if (typeOf(value, type) !== type) return [`${path} must be of type ${type}`];
  if (schema.enum && !schema.enum.includes(value as string))
    return [`${path} must be one of ${schema.enum.join(", ")}`];
  if (typeof value === "number" && (value < minimum || value > maximum)) return [`${path} is out of range`];
  if (items) return (value as unknown[]).flatMap((item, at) => faultsOf(items, item, `${path}[${at}]`));
  return Object.entries(properties).flatMap(([name, field]) =>
    faultsOf(field, (value as Record<string, unknown>)[name], `${path}.${name}`),
  );
}

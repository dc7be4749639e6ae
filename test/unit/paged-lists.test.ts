import { expect, test } from "vitest";
import * as z from "zod";
import { QUERIES } from "../../worker/queries/registry.ts";

const unwrapped = (schema) =>
  schema instanceof z.ZodOptional || schema instanceof z.ZodNullable ? unwrapped(schema.unwrap()) : schema;

const schemaAt = (output, path) => path.split(".").reduce((schema, name) => unwrapped(schema?.shape?.[name]), output);

const PAGED = QUERIES.flatMap(({ name, output, pagedLists }) => pagedLists.map((path) => ({ name, output, path })));

test.for(PAGED)("$name has a list or a map at $path", ({ output, path }) => {
  expect(schemaAt(output, path)?.type).toMatch(/^(array|record)$/);
});

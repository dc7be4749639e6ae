// Writes the OpenAPI 3.1 document for tables of routes.
import * as z from "zod";
import { keySchema, memberSchema } from "../auth/credentials.ts";
import { projectSchema } from "../auth/projects.ts";
import { STATUS } from "../errors.ts";
import { gapSchema, stepSchema, tagSchema, toolCallSchema } from "../ingest/records.ts";
import { PHRASES_HEADER } from "../phrase.ts";
import { findingSchema } from "../queries/findings/finding-items.ts";
import { KEY_ROLES } from "../roles.ts";
import { SCHEMA_VERSION } from "../schema-version.ts";
import { phrasesField, placedPhraseSchema } from "./json-reply.ts";
import { fieldsOf, NamedSchemas } from "./openapi-schemas.ts";
import { type Content, isInPath, json, type Reply, type Route } from "./routes/route.ts";
import { rejectionSchema } from "./routes/sending.ts";

/** Routes, by the heading that they are listed under. */
type Table = Record<string, Route[]>;

interface Schemas {
  bodies: NamedSchemas;
  replies: NamedSchemas;
}

const PROJECT = "The project, if the key is the owner's. Any other key belongs to one.";
const COMMON_PARAMETERS = {
  ProjectHeader: { name: "Ctxtrail-Project", in: "header", description: PROJECT, schema: { type: "string" } },
  ProjectQuery: { name: "project", in: "query", description: "The same as the header.", schema: { type: "string" } },
  PhrasesHeader: {
    name: PHRASES_HEADER,
    in: "header",
    description: "Adds `phrases` to an answer or an error, for a client with its own names for tools and arguments.",
    schema: { type: "string", enum: ["true"] },
  },
};

const mapValues = <From, To>(from: Record<string, From>, map: (value: From, key: string) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(from).map(([key, value]) => [key, map(value, key)]));

const pascalCase = (name: string): string => name.replaceAll(/(?:^|_)(\w)/g, (_, first: string) => first.toUpperCase());

function errorReply(): Reply {
  const codes = Object.entries(STATUS).map(([code, status]) => `${code} (${status})`);
  const error = z.object({
    code: z.string().describe(`One of ${codes.join(", ")}.`),
    message: z.string().describe("Names the cause and the remedy."),
  });
  return {
    description: "An error.",
    content: json(z.object({ error, ...phrasesField })),
    headers: { "Retry-After": "The seconds to wait, when trying again will help." },
  };
}

const describeContent = (content: Content, schemas: NamedSchemas, name: string): object =>
  mapValues(content, (schema) => (schema ? { schema: schemas.refer(schema, name) } : {}));

const describeReply = ({ description, content, headers }: Reply, schemas: NamedSchemas, name: string): object => ({
  description,
  headers: headers && mapValues(headers, (says) => ({ description: says, schema: { type: "string" } })),
  content: describeContent(content, schemas, name),
});

function describeParameters({ path, parameters }: Route): object[] {
  return (parameters ? fieldsOf(parameters) : []).map(({ name, required, schema: { description, ...schema } }) => {
    const inPath = isInPath(path, name);
    // In a query string, an object is one JSON text.
    const value = [schema.type].flat().includes("object")
      ? { content: { "application/json": { schema } } }
      : { schema };
    return { name, in: inPath ? "path" : "query", required: inPath || required, description, ...value };
  });
}

function describeOperation(route: Route, tag: string, isOpen: boolean, { bodies, replies }: Schemas): object {
  const name = pascalCase(route.name);
  const common = Object.keys(COMMON_PARAMETERS).map((each) => ({ $ref: `#/components/parameters/${each}` }));
  return {
    operationId: route.name,
    tags: [tag],
    summary: route.summary,
    description: route.description,
    security: isOpen ? [] : undefined,
    parameters: [...describeParameters(route), ...(isOpen ? [] : common)],
    requestBody: route.body && { required: true, content: describeContent(route.body, bodies, `${name}Body`) },
    responses: {
      default: { $ref: "#/components/responses/Error" },
      ...mapValues(route.replies, (reply, status) =>
        describeReply(reply, replies, name + (status === "default" ? "Error" : "Reply")),
      ),
    },
  };
}

/** The routes of `api` are under /v1 and take a key. Those of `open` are at the root and take none. */
export function describeApi(api: Table, open: Table): object {
  const schemas = {
    bodies: new NamedSchemas("input", { Step: stepSchema, ToolCall: toolCallSchema, Tag: tagSchema, Gap: gapSchema }),
    replies: new NamedSchemas("output", {
      Finding: findingSchema,
      Phrase: placedPhraseSchema,
      Rejection: rejectionSchema,
      Project: projectSchema,
      Key: keySchema,
      Member: memberSchema,
    }),
  };
  const paths: Record<string, Record<string, object>> = {};
  for (const table of [api, open]) {
    for (const [tag, routes] of Object.entries(table)) {
      for (const route of routes) {
        const path = (table === open ? "" : "/v1") + route.path.replaceAll(/:(\w+)/g, "{$1}");
        paths[path] ??= {};
        paths[path][route.method] = describeOperation(route, tag, table === open, schemas);
      }
    }
  }
  const error = describeReply(errorReply(), schemas.replies, "Error");

  return {
    openapi: "3.1.0",
    info: {
      title: "ctxtrail",
      version: SCHEMA_VERSION,
      description: "Stores the exact model calls of LLM agents, and says what was wrong with their context.",
      license: { name: "MIT", identifier: "MIT" },
    },
    security: [{ key: [] }],
    tags: Object.keys({ ...api, ...open }).map((name) => ({ name })),
    paths,
    components: {
      securitySchemes: {
        key: {
          type: "http",
          scheme: "bearer",
          description: `The owner's key, or a project's key with one of the roles ${KEY_ROLES.join(", ")}.`,
        },
      },
      parameters: COMMON_PARAMETERS,
      responses: { Error: error },
      schemas: { ...schemas.bodies.components(), ...schemas.replies.components() },
    },
  };
}

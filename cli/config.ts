// Reads a wrangler.toml. wrangler writes to its configuration and beside it, so it is only ever given a copy.
import { join } from "node:path";
import { parse } from "smol-toml";
import * as z from "zod";
import { readTextFile } from "./files.ts";
import { UserError } from "./terminal.ts";
import { packageRoot } from "./wrangler.ts";

export const MIGRATIONS_FOLDER = join(packageRoot, "migrations");

const optionalText = z.string().optional();
const bindings = <Shape extends z.ZodRawShape>(required: string, shape: Shape) => {
  const error = `needs an entry with binding = "${required}"`;
  return z
    .array(z.looseObject({ ...shape, binding: z.string() }), { error })
    .refine((entries) => entries.some((entry) => "binding" in entry && entry.binding === required), { error });
};

const schema = z.looseObject({
  name: z.string(),
  compatibility_flags: z.array(z.string()).optional(),
  vars: z.record(z.string(), z.unknown()).optional(),
  d1_databases: bindings("DB", { database_name: optionalText, database_id: optionalText, jurisdiction: optionalText }),
  r2_buckets: bindings("CONTENT", { bucket_name: optionalText }),
  kv_namespaces: bindings("OAUTH_KV", { id: optionalText }),
  queues: z
    .looseObject({
      producers: z.array(z.looseObject({ binding: z.string(), queue: optionalText })).optional(),
      consumers: z.array(z.looseObject({ queue: z.string() })).optional(),
    })
    .optional(),
  limits: z.looseObject({}).optional(),
  observability: z.looseObject({ logs: z.looseObject({}).optional() }).optional(),
  // An environment has bindings of its own, which the migrations would miss.
  env: z.never({ error: "is not supported; keep one file for each deployment" }).optional(),
});

export type Config = z.infer<typeof schema>;

function readToml(file: string): unknown {
  const text = readTextFile(file);
  try {
    return parse(text);
  } catch (error) {
    // The rest of a TOML error quotes the file, which may hold a secret.
    const { message, line } = error as Error & { line?: number };
    const reason = `${message.split("\n")[0]}${line ? `, on line ${line}` : ""}`;
    throw new UserError(`${file} cannot be read (${reason}). --config takes a copy of ctxtrail's wrangler.toml.`);
  }
}

/** The code and the migrations are always this package's, so a copy of the file works from any folder. */
export function readConfig(file: string = join(packageRoot, "wrangler.toml")): Config {
  const { data: config, error } = schema.safeParse(readToml(file));
  if (error) throw new UserError(`${file} cannot be used.\n${z.prettifyError(error)}`);
  return {
    ...config,
    main: join(packageRoot, "worker", "index.ts"),
    d1_databases: config.d1_databases.map((database) => ({
      ...database,
      migrations_dir: MIGRATIONS_FOLDER,
    })),
  };
}

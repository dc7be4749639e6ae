import { gzipSync } from "node:zlib";
import type { Command } from "commander";
import type { BatchReply } from "../../sdk/src/core/wire.ts";
import type { ImportFile } from "../../worker/ingest/readers/index.ts";
import { plural, whole } from "../../worker/numbers.ts";
import { Api } from "../api/client.ts";
import { dim, hanging, type Lines, paint } from "../output/layout.ts";
import { present } from "../output/present.ts";
import { progress } from "../output/progress.ts";
import { UserError } from "../terminal.ts";
import { queryCommand, type QueryOptions } from "./options.ts";

interface Imported extends BatchReply {
  file: string;
  format: string;
  trace_ids: string[];
  warnings: string[];
}

const LISTED = 20;

async function send(
  api: Api,
  file: string,
  { format, posts, traceIds, rejected, warnings }: ImportFile<string>,
): Promise<Imported> {
  const result: Imported = { file, format, trace_ids: traceIds, accepted: 0, rejected: [...rejected], warnings };
  const total = posts.reduce((sum, { origins }) => sum + origins.size, 0);
  let sent = 0;
  try {
    for (const { batch, origins } of posts) {
      progress.show(`${whole(sent)} of ${plural(total, "record")}`, sent / total);
      const body = gzipSync(JSON.stringify(batch));
      const reply = await api.json<BatchReply>("/steps", { method: "POST", body, repeatable: true });
      result.accepted += reply.accepted;
      result.rejected.push(...reply.rejected.map((each) => ({ ...each, path: origins.get(each.path) ?? each.path })));
      result.warnings = [...new Set([...result.warnings, ...(reply.warnings ?? [])])];
      sent += origins.size;
    }
  } catch (error) {
    if (sent === 0 || !(error instanceof UserError)) throw error;
    throw new UserError(
      `${error.message} ${whole(sent)} of ${plural(total, "record")} were sent. Import ${file} again for the rest.`,
    );
  } finally {
    progress.clear();
  }
  return result;
}

const firstFew = (lines: string[]): Lines => [
  lines.slice(0, LISTED).map((line) => hanging("  ", line)),
  lines.length > LISTED && dim(`  and ${whole(lines.length - LISTED)} more; --json lists them all`),
];

const render = ({ file, format, trace_ids: ids, accepted, rejected, warnings }: Imported): Lines => [
  `${file} (${format}): imported ${plural(accepted, "record")}${accepted > 0 ? ` of ${plural(ids.length, "trace")}` : ""}.`,
  accepted > 0 && firstFew(ids),
  rejected.length > 0 && paint("red", `Rejected ${plural(rejected.length, "record")}:`),
  firstFew(rejected.map(({ path, message }) => `${path}: ${message}`)),
  warnings.length > 0 && paint("yellow", "Warnings:"),
  firstFew(warnings),
];

export function addImport(program: Command): void {
  queryCommand(program, "import", "load an export, HAR, OTLP, Jaeger, Langfuse and more")
    .argument("<files...>", 'in order; "-" is standard input')
    .action(async (files: string[], options: QueryOptions) => {
      const api = new Api(options);
      const { readImportFile } = await import("../import-file.ts");
      const imports: Imported[] = [];
      try {
        for (const file of files) {
          const content = await readImportFile(file);
          const imported = await send(api, file, content);
          imports.push(imported);
        }
      } finally {
        // If a later file fails, the user still learns what the earlier ones stored.
        if (imports.length > 0) present(options, { imports }, (shown) => shown.imports.map(render));
      }
      const faulty = imports.filter(({ accepted, rejected }) => accepted === 0 || rejected.length > 0);
      if (faulty.length > 0)
        throw new UserError(`Some or all of ${faulty.map(({ file }) => file).join(", ")} was not imported.`);
    });
}

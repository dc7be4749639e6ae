// Cloudflare splits a migration into statements on its server, and has failed on apostrophes and semicolons in comments
// (workers-sdk issues 3892 and 4713). So it is sent copies that have no comments.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Config, MIGRATIONS_FOLDER } from "../config.ts";

/** Strings and quoted names are matched too, so that what looks like a comment inside one is passed over. */
const QUOTED_OR_COMMENT = /('[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\])|--.*|\/\*[^]*?\*\//g;

/** A comment becomes a space, since it may be all that separates two words. */
export const withoutComments = (sql: string): string =>
  sql.replace(QUOTED_OR_COMMENT, (_match, quoted: string | undefined) => quoted ?? " ");

/** Writes the copies into `folder`, and points `config` at them. They keep their names, by which D1 knows what it has run. */
export function withPlainMigrations(config: Config, folder: string): Config {
  mkdirSync(folder, { recursive: true });
  for (const name of readdirSync(MIGRATIONS_FOLDER).filter((each) => each.endsWith(".sql"))) {
    const sql = readFileSync(join(MIGRATIONS_FOLDER, name), "utf8");
    writeFileSync(join(folder, name), withoutComments(sql));
  }
  return { ...config, d1_databases: config.d1_databases.map((database) => ({ ...database, migrations_dir: folder })) };
}

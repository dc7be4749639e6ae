// SQL with named parameters. D1 binds only by position, so each `:name` is turned into a numbered `?N` here.

type SqlValue = string | number | null;

export type SqlParameters = Record<string, SqlValue | undefined>;

/** SQL as D1 takes it, and the values to bind. Make one with `statement` or `forRows`. */
export interface Statement {
  sql: string;
  values: SqlValue[];
}

/** String literals, quoted identifiers and comments are matched too, so that a colon inside one is passed over. */
const QUOTED_OR_PARAMETER = /'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\/|:([A-Za-z_]\w*)/g;

/**
 * Binds the names that `sql` uses. It ignores the other `parameters`, so several statements can share one object.
 *
 *     statement("SELECT * FROM traces WHERE id = :trace AND prefix = :prefix", { trace, prefix })
 */
export function statement(sql: string, parameters: SqlParameters = {}): Statement {
  const names: string[] = [];
  const numbered = sql.replace(QUOTED_OR_PARAMETER, (match, name: string | undefined) => {
    if (name === undefined) return match;
    if (!names.includes(name)) names.push(name);
    return `?${names.indexOf(name) + 1}`;
  });
  const values = names.map((name) => {
    const value = Object.hasOwn(parameters, name) ? parameters[name] : undefined;
    if (value === undefined) throw new Error(`The SQL parameter :${name} has no value.`);
    return value;
  });
  return { sql: numbered, values };
}

/** A bound value may hold 2 MB, and a character takes up to three bytes. */
const MAX_ROWS_LENGTH = 500_000;

/**
 * Statements that run `sql` over `rows`, which it reads with `json_each(:rows)`. D1 binds at most 100 parameters, so
 * many rows travel as one JSON array. Rows that are too long for one array take several statements, and no rows take none.
 */
export function forRows(sql: string, rows: unknown[], parameters: SqlParameters = {}): Statement[] {
  const chunks: string[][] = [];
  let chunkLength = 0;
  for (const row of rows) {
    const json = JSON.stringify(row);
    const chunk = chunks.at(-1);
    if (chunk && chunkLength + json.length <= MAX_ROWS_LENGTH) {
      chunk.push(json);
      chunkLength += json.length;
    } else {
      chunks.push([json]);
      chunkLength = json.length;
    }
  }
  return chunks.map((chunk) => statement(sql, { ...parameters, rows: `[${chunk.join(",")}]` }));
}

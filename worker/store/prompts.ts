// What a project's facts say of its prompts and tools.
import { hourOf } from "../analysis/facts/facts.ts";
import { askReachable } from "./each-database.ts";
import { type FactFilter, matchingFacts } from "./fact-filter.ts";
import { statement } from "./statement.ts";
import { PROMPT_ID } from "./statistics.ts";
import { selectAll, type Store, transact } from "./store.ts";
import { readFrom, TRACE_COLUMNS, type TraceRow, VISIBLE } from "./traces.ts";

/** So many of a family's prompts and releases are named by each database, to tell which of them another has too. */
const NAMED = 32;
const FEWEST_FOLDED = 3;
const MAX_FAMILIES = 500;

/**
 * The families whose prompts differ by a slot that was not recognised. Those have more prompts than releases, where prompts
 * that were edited on purpose come one to a release.
 */
export async function familiesToFold(store: Store, filter: FactFilter): Promise<string[]> {
  const { sql, parameters } = matchingFacts(store.project, filter);
  // A family can have a prompt for every trace, and a list of them all would pass D1's limit on a value.
  const some = (column: string): string =>
    `json_object('count', count(DISTINCT coalesce(${column}, '')),
       'some', json_group_array(DISTINCT ${column}) FILTER (WHERE place <= ${NAMED}))`;
  const answers = await askReachable(store, (database) =>
    selectAll<{ family: string; prompts: string; versions: string }>(
      database,
      `SELECT family, ${some("prompt")} AS prompts, ${some("version")} AS versions
       FROM (SELECT *, row_number() OVER (PARTITION BY family) AS place
         FROM (SELECT DISTINCT f.family, f.prompt, f.version ${sql} AND f.family IS NOT NULL))
       GROUP BY family ORDER BY count(*) DESC LIMIT ${MAX_FAMILIES}`,
      parameters,
    ),
  );
  return [...Map.groupBy(answers.flat(), (row) => row.family)]
    .filter(([, rows]) => {
      const prompts = fewestIn(rows.map((row) => row.prompts));
      return prompts >= FEWEST_FOLDED && prompts > fewestIn(rows.map((row) => row.versions));
    })
    .map(([family]) => family);
}

/** How many distinct values the databases have at least. Each gives JSON with its count, and some of its values. */
function fewestIn(answers: string[]): number {
  const parts = answers.map((json) => JSON.parse(json) as { count: number; some: unknown[] });
  return Math.max(new Set(parts.flatMap(({ some }) => some)).size, ...parts.map(({ count }) => count));
}

/** A step that has a prompt or a set of tools. */
export interface Example {
  trace: TraceRow;
  step: number;
  agent: string | null;
}

/** `at` is the time of a step that is known to have it, which confines the search to one hour. */
export type Sought = { at: number } & ({ prompt: string } | { toolset: string; agent: string | null });

/** An example of each, in the same order. It is undefined if its trace has gone meanwhile. */
export async function examplesOf(store: Store, filter: FactFilter, sought: Sought[]): Promise<(Example | undefined)[]> {
  if (sought.length === 0) return [];
  const statements = sought.map((each) => {
    const { sql, parameters } = matchingFacts(store.project, filter);
    const has = "prompt" in each ? ":prompt IN (f.prompt, f.family)" : "f.toolset = :toolset AND f.agent IS :ofAgent";
    const hour = hourOf(each.at);
    return statement(
      `SELECT ${TRACE_COLUMNS}, e.step, e.agent, e.first_at FROM (SELECT f.* ${sql} AND ${has} ORDER BY f.first_at LIMIT 1) e
       CROSS JOIN traces t ON t.id = e.trace AND ${VISIBLE}`,
      {
        ...parameters,
        firstHour: hour,
        lastHour: hour,
        ...("prompt" in each ? each : { toolset: each.toolset, ofAgent: each.agent }),
      },
    );
  });
  type Found = TraceRow & { step: number; agent: string | null; first_at: number };
  const answers = await askReachable(store, async (database) =>
    (await transact<Found[][]>(database, statements)).map((rows) => readFrom(database, rows)),
  );
  return sought.map((_, index) => {
    const [earliest] = answers.flatMap((answer) => answer[index] ?? []).sort((a, b) => a.first_at - b.first_at);
    return earliest && { trace: earliest, step: earliest.step, agent: earliest.agent };
  });
}

const MAX_RELEASE_ROWS = 2000;

/** For each prompt, the releases that used it, the earliest first. */
export async function releasesOfPrompts(
  store: Store,
  filter: FactFilter,
  families: string[],
): Promise<Map<string, string[]>> {
  const { sql, parameters } = matchingFacts(store.project, filter);
  const answers = await askReachable(store, (database) =>
    selectAll<{ prompt: string; version: string; first_at: number }>(
      database,
      `SELECT ${PROMPT_ID} AS prompt, f.version, min(f.first_at) AS first_at ${sql} AND f.version IS NOT NULL
       GROUP BY 1, 2 ORDER BY 3 DESC LIMIT ${MAX_RELEASE_ROWS}`,
      { ...parameters, families: JSON.stringify(families) },
    ),
  );
  const byPrompt = Map.groupBy(
    answers.flat().sort((a, b) => a.first_at - b.first_at),
    (row) => row.prompt,
  );
  return new Map([...byPrompt].map(([prompt, rows]) => [prompt, [...new Set(rows.map((row) => row.version))]]));
}

/** The steps of one agent that were offered one set of tools. */
export interface ToolsetUse {
  agent: string | null;
  toolset: string;
  traces: number;
  steps: number;
  tokens: number | null;
  cost: number | null;
  first_at: number;
  last_at: number;
}

/** A tool that an agent called, or had a call of in its history. */
export interface UsedTool {
  agent: string | null;
  tool: string;
}

const MAX_TOOLSETS = 200;
const MAX_USED_TOOLS = 2000;

/** Rows from each database that has such steps. Steps that may have used any tool are left out. */
export async function toolsetUses(
  store: Store,
  filter: FactFilter,
): Promise<{ uses: ToolsetUse[]; usedTools: UsedTool[]; isWhole: boolean }> {
  const { sql, parameters } = matchingFacts(store.project, filter);
  // A metadata filter looks up a label for each row, which is worth doing once. Any other is cheaper to apply twice.
  const materialized = filter.metadata.length > 0 ? "MATERIALIZED" : "NOT MATERIALIZED";
  const query = `WITH m AS ${materialized} (
      SELECT f.trace, f.agent, f.toolset, f.used_tools, f.steps, f.tokens, f.cost, f.first_at, f.last_at
      ${sql} AND f.used_tools IS NOT NULL)
    SELECT
      (SELECT json_group_array(json(use)) FROM (
        SELECT json_object('agent', agent, 'toolset', toolset, 'traces', count(DISTINCT trace), 'steps', sum(steps),
          'tokens', sum(tokens), 'cost', sum(cost), 'first_at', min(first_at), 'last_at', max(last_at)) AS use
        FROM m WHERE toolset IS NOT NULL GROUP BY agent, toolset ORDER BY count(DISTINCT trace) DESC LIMIT ${MAX_TOOLSETS})) AS uses,
      (SELECT json_group_array(json_object('agent', agent, 'tool', tool)) FROM (
        SELECT DISTINCT u.agent, name.value AS tool
        FROM (SELECT DISTINCT agent, used_tools FROM m) u, json_each(u.used_tools) name LIMIT ${MAX_USED_TOOLS})) AS used`;
  const answers = await askReachable(store, (database) =>
    selectAll<{ uses: string; used: string }>(database, query, parameters),
  );
  const usedByDatabase = answers.flat().map(({ used }) => JSON.parse(used) as UsedTool[]);
  return {
    uses: answers.flat().flatMap(({ uses }) => JSON.parse(uses) as ToolsetUse[]),
    usedTools: usedByDatabase.flat(),
    // The sets that are left out are the least used, and the tools that their steps called are listed all the same.
    isWhole: usedByDatabase.every((tools) => tools.length < MAX_USED_TOOLS),
  };
}

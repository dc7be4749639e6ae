// What a project's facts say of its prompts and tools.
import { hourOf } from "../analysis/facts/facts.ts";
import { askReachable } from "./each-database.ts";
import { type FactFilter, matchingFacts } from "./fact-filter.ts";
import { statement } from "./statement.ts";
import { PROMPT_ID } from "./statistics.ts";
import { selectAll, type Store, transact } from "./store.ts";
import { readFrom, TRACE_COLUMNS, type TraceRow, VISIBLE } from "./traces.ts";

/** A family with more prompts than this in one database is folded without a closer look. */
const LISTED_PROMPTS = 16;
const FEWEST_FOLDED = 3;
const MAX_FAMILIES = 500;

/**
 * The families whose prompts differ by a slot that was not recognised. Those have more prompts than releases, where prompts
 * that were edited on purpose come one to a release.
 */
export async function familiesToFold(store: Store, filter: FactFilter): Promise<string[]> {
  const { sql, parameters } = matchingFacts(store.project, filter);
  const answers = await askReachable(store, (database) =>
    selectAll<{ family: string; prompts: string | null; versions: string }>(
      database,
      `SELECT family, json_group_array(DISTINCT version) AS versions,
         iif(count(DISTINCT prompt) > ${LISTED_PROMPTS}, NULL, json_group_array(DISTINCT prompt)) AS prompts
       FROM (SELECT DISTINCT f.family, f.prompt, f.version ${sql} AND f.family IS NOT NULL)
       GROUP BY family ORDER BY count(*) DESC LIMIT ${MAX_FAMILIES}`,
      parameters,
    ),
  );
  const countIn = (lists: (string | null)[]): number =>
    new Set(lists.flatMap((list) => JSON.parse(list ?? "[]") as unknown[])).size;
  return [...Map.groupBy(answers.flat(), (row) => row.family)]
    .filter(([, rows]) => {
      const prompts = rows.some((row) => row.prompts === null) ? Infinity : countIn(rows.map((row) => row.prompts));
      return prompts >= FEWEST_FOLDED && prompts > countIn(rows.map((row) => row.versions));
    })
    .map(([family]) => family);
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
  /** The names of the tools that they used, as JSON. */
  used: string;
}

const MAX_TOOLSETS = 200;

/** A row for each database that has such steps. Steps that may have used any tool are left out. */
export async function toolsetUses(store: Store, filter: FactFilter): Promise<{ uses: ToolsetUse[]; isWhole: boolean }> {
  const { sql, parameters } = matchingFacts(store.project, filter);
  const answers = await askReachable(store, (database) =>
    selectAll<ToolsetUse>(
      database,
      `SELECT agent, toolset, traces, steps, tokens, cost, first_at, last_at,
         (SELECT json_group_array(DISTINCT name.value) FROM json_each(lists) list, json_each(list.value) name) AS used FROM (
         SELECT f.agent, f.toolset, count(DISTINCT f.trace) AS traces, sum(f.steps) AS steps, sum(f.tokens) AS tokens,
           sum(f.cost) AS cost, min(f.first_at) AS first_at, max(f.last_at) AS last_at,
           json_group_array(DISTINCT f.used_tools) AS lists
         ${sql} AND f.toolset IS NOT NULL AND f.used_tools IS NOT NULL GROUP BY 1, 2 ORDER BY 3 DESC LIMIT ${MAX_TOOLSETS})`,
      parameters,
    ),
  );
  return { uses: answers.flat(), isWhole: answers.every((rows) => rows.length < MAX_TOOLSETS) };
}

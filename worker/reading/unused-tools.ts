// Tools that an agent offers in run after run, and that no run calls. One run cannot show that: most use few of their tools.
import { problemIdOf } from "../analysis/facts/problem.ts";
import type { Share } from "../analysis/summary/step-summary.ts";
import { sumKnown } from "../analysis/tokens/sums.ts";
import { loadAnalysis } from "../store/analysis.ts";
import type { FactFilter } from "../store/fact-filter.ts";
import { type Example, examplesOf, type ToolsetUse, toolsetUses } from "../store/prompts.ts";
import type { Store } from "../store/store.ts";
import type { Problem } from "./problems.ts";

/** In fewer traces a tool goes unused by chance. */
const FEWEST_TRACES = 10;
/** The names of a set's tools are read from one trace's analysis, so only the most used sets are looked at. */
const MAX_TOOLSETS = 20;

/** One agent's set of tools, over all databases. */
interface Toolset {
  uses: ToolsetUse[];
  agent: string | null;
  toolset: string;
  traces: number;
  firstAt: number;
}

const agentKey = ({ agent }: { agent: string | null }): string | undefined => agent?.toLowerCase();

function toolsetsOf(uses: ToolsetUse[]): Toolset[] {
  const groups = Map.groupBy(uses, (use) => `${use.toolset} ${agentKey(use)}`);
  return [...groups.values()].map((ofSet) => ({
    uses: ofSet,
    agent: ofSet[0]!.agent,
    toolset: ofSet[0]!.toolset,
    traces: ofSet.reduce((sum, { traces }) => sum + traces, 0),
    firstAt: Math.min(...ofSet.map((use) => use.first_at)),
  }));
}

async function schemasIn(store: Store, { trace, step }: Example): Promise<Share[]> {
  const analysis = await loadAnalysis(store, trace, { first: step, last: step });
  return analysis?.summaries[step]?.shares.filter(({ label, tool }) => label === "tool_schema" && tool !== null) ?? [];
}

/** One tool, as one set offers it. */
interface Offer extends Toolset {
  tool: string;
  tokens: number;
  example: Example;
}

function problemOf(offers: Offer[]): Problem {
  const [{ agent, tool, example, firstAt }] = offers.toSorted((a, b) => a.firstAt - b.firstAt) as [Offer];
  const key = { agent: agent ?? undefined, cause: "never_called", subject: { tool } } as const;
  const wasted = offers.flatMap(({ uses, tokens }) => uses.map((use) => ({ use, tokens: tokens * use.steps })));
  return {
    ...key,
    id: problemIdOf(key),
    severity: "low",
    traces: offers.reduce((sum, { traces }) => sum + traces, 0),
    lastAt: Math.max(...wasted.map(({ use }) => use.last_at)),
    wastedTokens: sumKnown(wasted.map(({ tokens }) => tokens)),
    wastedCost: sumKnown(
      wasted.map(({ use, tokens }) => (use.cost !== null && use.tokens ? (use.cost * tokens) / use.tokens : null)),
    ),
    affectedCost: null,
    ofProject: { firstAt, example: { traceId: example.trace.trace_id, step: example.step } },
  };
}

/** It finds none unless it has seen every use of a tool, since one call would prove it wrong. */
export async function unusedTools(store: Store, filter: FactFilter): Promise<Problem[]> {
  const { uses, usedTools, isWhole } = await toolsetUses(store, filter);
  if (!isWhole || store.unreachable.size > 0) return [];
  const used = new Set(usedTools.map((each) => `${agentKey(each)}\0${each.tool}`));
  const toolsets = toolsetsOf(uses)
    .filter(({ traces }) => traces >= FEWEST_TRACES)
    .sort((a, b) => b.traces - a.traces)
    .slice(0, MAX_TOOLSETS);
  const examples = await examplesOf(
    store,
    filter,
    toolsets.map(({ toolset, agent, firstAt }) => ({ toolset, agent, at: firstAt })),
  );

  const reading = toolsets.map(async (toolset, index): Promise<Offer[]> => {
    const example = examples[index];
    if (!example) return [];
    const schemas = await schemasIn(store, example);
    return schemas.map(({ tool, tokens }) => ({ ...toolset, tool: tool!, tokens, example }));
  });
  const byTool = Map.groupBy((await Promise.all(reading)).flat(), (offer) => `${agentKey(offer)}\0${offer.tool}`);
  return [...byTool].filter(([key]) => !used.has(key)).map(([, offers]) => problemOf(offers));
}

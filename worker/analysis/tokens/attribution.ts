// Divides the tokens that providers reported among steps, agents, models, or the blocks that the steps held.
import { estimatedInput, type Share, type StepSummary } from "../summary/step-summary.ts";
import { apportion } from "./estimate.ts";
import { outputTokens } from "./pricing.ts";
import { dollarsOf, sumKnown } from "./sums.ts";

export const GROUPINGS = ["step", "tool", "role", "label", "agent", "model"] as const;
export type Grouping = (typeof GROUPINGS)[number];

export interface Account {
  key: string;
  prompt: number | null;
  completion: number | null;
  /** Output that the provider has in its total but not in its completion count: some leave reasoning out. */
  uncounted?: number | null;
  cost: number | null;
  cacheRead?: number | null;
  cacheWrite?: number | null;
  /** Our estimate of the input of steps that reported no usage. It is not part of `prompt`. */
  unreported?: number | null;
}

export const dividesSteps = (grouping: Grouping): boolean =>
  grouping === "tool" || grouping === "role" || grouping === "label";

const uncountedOf = ({ usage }: StepSummary): number | null =>
  (outputTokens(usage) ?? 0) - (usage.completion ?? 0) || null;

const wholeStep = (step: StepSummary, key: string): Account => ({
  key,
  prompt: step.usage.prompt,
  completion: step.usage.completion,
  uncounted: uncountedOf(step),
  cost: dollarsOf(step),
  cacheRead: step.usage.cacheRead,
  cacheWrite: step.usage.cacheWrite,
  unreported: step.usage.prompt === null && step.shares.length > 0 ? estimatedInput(step) : null,
});

const NO_TOOL = "(no tool)";

function keyOf([role, label, tool]: Share, grouping: Grouping): string {
  if (grouping === "tool") return label === "tool_schema" ? "(tool schemas)" : (tool ?? NO_TOOL);
  return grouping === "role" ? role : label;
}

function stepParts(step: StepSummary, grouping: Grouping): Account[] {
  const { prompt } = step.usage;
  const weights = step.shares.map((share): [string, number] => [keyOf(share, grouping), share[3]]);
  // What the estimates leave over belongs to what could not be estimated, if there is any such thing.
  const rest = Math.max(0, (prompt ?? 0) - estimatedInput(step));
  if (step.hasHeldContext) weights.push(["(held by the provider)", rest]);
  else if (step.unmeasured) weights.push(["(media of unknown size)", rest]);
  else if (weights.length === 0) weights.push(["(not analysed)", rest]);

  const tokens = apportion(
    prompt ?? 0,
    weights.map(([, weight]) => weight),
  );
  const input = weights.map(([key, weight], at): Account => ({
    key,
    prompt: prompt === null ? null : tokens[at]!,
    completion: step.usage.completion === null ? null : 0,
    cost: step.cost ? (step.cost.input * tokens[at]!) / (prompt || 1) : null,
    unreported: prompt === null ? weight : null,
  }));
  const { completion } = step.usage;
  if (completion === null) return input;
  const key = grouping === "tool" ? NO_TOOL : grouping === "role" ? "assistant" : "output";
  return [
    ...input,
    {
      key,
      prompt: prompt === null ? null : 0,
      completion,
      uncounted: uncountedOf(step),
      cost: step.cost?.output ?? null,
    },
  ];
}

export function addAccounts(key: string, accounts: Account[]): Account {
  const sum = (field: Exclude<keyof Account, "key">): number | null => sumKnown(accounts.map((each) => each[field]));
  return {
    key,
    prompt: sum("prompt"),
    completion: sum("completion"),
    uncounted: sum("uncounted"),
    cost: sum("cost"),
    cacheRead: sum("cacheRead"),
    cacheWrite: sum("cacheWrite"),
    unreported: sum("unreported"),
  };
}

/** Steps in order, and other groups largest first. However they are grouped, the accounts add up to the same totals. */
export function attribute(steps: StepSummary[], grouping: Grouping): Account[] {
  if (grouping === "step") return steps.map((step, index) => wholeStep(step, String(index)));
  const parts = steps.flatMap((step) =>
    dividesSteps(grouping)
      ? stepParts(step, grouping)
      : wholeStep(step, (grouping === "agent" ? step.agent : step.model) ?? "(unnamed)"),
  );
  const size = (account: Account): number =>
    (account.prompt ?? 0) + (account.completion ?? 0) + (account.unreported ?? 0);
  return [...Map.groupBy(parts, (part) => part.key)]
    .map(([key, own]) => addAccounts(key, own))
    .sort((a, b) => size(b) - size(a));
}

// Tools that an agent paid to offer and never used.
import { formatNumber, plural } from "../../../numbers.ts";
import type { StepSummary } from "../../summary/step-summary.ts";
import { deadTools } from "../../tools/dead-tools.ts";
import { type Finding, toFinding } from "../finding.ts";
import type { Observation } from "../observation.ts";

const LISTED_TOOLS = 20;

/** One finding for each agent. */
export function deadToolFindings(summaries: StepSummary[]): Finding[] {
  return [...Map.groupBy(deadTools(summaries), (tool) => tool.agent)].map(([agent, tools]) => {
    const names = tools.map((tool) => tool.name);
    const tokens = tools.reduce((sum, tool) => sum + tool.tokens, 0);
    const steps = [...new Set(tools.flatMap((tool) => tool.steps))].sort((a, b) => a - b);
    const observation: Observation = {
      cause: "never_called",
      severity: "info",
      detail: `${plural(tools.length, "tool")} offered in this run had no call, at about ${formatNumber(tokens)} tokens a request.`,
      byteDelta: 0,
      evidence: { tool: names[0], tools: names.slice(0, LISTED_TOOLS), tokens },
      count: tools.length,
    };
    return toFinding(observation, agent, steps);
  });
}

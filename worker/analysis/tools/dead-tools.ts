// Tools that an agent offered and the model never called. A mention in prose is no call.
import type { StepSummary } from "../summary/step-summary.ts";

export interface DeadTool {
  name: string;
  agent: string | undefined;
  /** The steps that offered it. */
  steps: number[];
  /** An estimate, for each of them. */
  tokens: number;
}

/** The costliest first. */
export function deadTools(summaries: StepSummary[]): DeadTool[] {
  const offered = new Map<string, DeadTool>();
  const called = new Set<string>();
  const answered = new Set<string | undefined>();
  // A call of which neither side can be read may have used any tool.
  const unseen = new Set(summaries.flatMap((step) => (step.unparsed && !step.replyKeys?.length ? [step.agent] : [])));
  summaries.forEach(({ agent, shares, called: calls = [], replyKeys = [] }, step) => {
    if (replyKeys.length > 0) answered.add(agent);
    for (const name of calls) called.add(`${agent}\0${name}`);
    for (const [, label, name, tokens] of shares) {
      if (name === null) continue;
      const key = `${agent}\0${name}`;
      if (label !== "tool_schema") called.add(key);
      else
        offered
          .set(key, offered.get(key) ?? { name, agent, steps: [], tokens })
          .get(key)!
          .steps.push(step);
    }
  });
  return [...offered]
    .flatMap(([key, tool]) => (called.has(key) || !answered.has(tool.agent) || unseen.has(tool.agent) ? [] : tool))
    .sort((a, b) => b.tokens * b.steps.length - a.tokens * a.steps.length);
}

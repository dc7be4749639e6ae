// A sub-agent that asked for a tool, and returned to its caller without that call being run. That it has returned shows
// only in its caller's next step, so this looks at a whole trace.
import { clip } from "../../../text.ts";
import { usesArguments } from "../../account/replay.ts";
import { isCall, proseOf } from "../../context/turns.ts";
import { quotes } from "../../lineage/compaction.ts";
import type { ContextSource } from "../../lineage/find-parent.ts";
import { History } from "../../lineage/history.ts";
import { advancesConversation } from "../../lineage/relation.ts";
import type { StepSummary } from "../../summary/step-summary.ts";
import type { TraceObservation } from "../../summary/trace-summary.ts";
import { shortName } from "../../text/short-name.ts";
import { RecordedCalls, type ToolCallRow } from "../../tools/recorded-calls.ts";
import { squash } from "../../tools/result-match.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import { snippetOf } from "./describe-loss.ts";

/** Each one takes two reads. */
const MAX_CHECKED = 8;
/** How far after a sub-agent's last step its caller's next one is looked for. */
const MAX_STEPS_BETWEEN = 32;

/** The step in which the agent that started step `index`'s conversation receives a result. */
function returnOf(summaries: StepSummary[], index: number): StepSummary | undefined {
  const { conversation } = summaries[index]!;
  const later = summaries.slice(index + 1, index + 1 + MAX_STEPS_BETWEEN);
  // The same request was made again, or the conversation went another way.
  if (later.some((step) => step.conversation === conversation)) return undefined;
  return later.find((step) => {
    const caller = advancesConversation(step) ? summaries[step.parent ?? -1] : undefined;
    return caller?.called !== undefined && Boolean(step.results?.length) && (step.parent ?? Infinity) < conversation;
  });
}

export async function abandonedCalls(
  history: History,
  steps: ContextSource,
  recorded: RecordedCalls,
): Promise<TraceObservation[]> {
  const { summaries } = history;
  const candidates = summaries
    .entries()
    .filter(([index, step]) => step.called !== undefined && step.state === "ok" && !history.isContinued(index));
  const observations: TraceObservation[] = [];
  let checked = 0;
  for (const [index, step] of candidates) {
    const returned = returnOf(summaries, index);
    const wasRun = (row: ToolCallRow): boolean =>
      step.called?.includes(row.name ?? "") === true && (row.started_at ?? Infinity) >= step.at;
    if (!returned || recorded.rows.some(wasRun)) continue;
    if (checked === MAX_CHECKED) break;
    checked++;

    const reply = await steps.replyById(step.id);
    const blocks = (await steps.contextById(returned.id))?.blocks ?? [];
    const result = (returned.results ?? []).map((at) => blocks[at]?.text).join("\n");
    const call = reply.find(isCall);
    const preamble = proseOf(reply).trim();
    // Either the caller was given the words that came with the call, or the sender says that this is its sub-agent.
    const isItsResult =
      (preamble !== "" && quotes(squash(result), squash(preamble))) ||
      (step.parentAgent !== undefined && step.parentAgent === returned.agent);
    if (!call || !isItsResult || usesArguments(call, result)) continue;
    observations.push({
      cause: "call_abandoned",
      severity: "high",
      detail: "A sub-agent called a tool, and returned to its caller without that call being run.",
      byteDelta: 0,
      evidence: {
        path: "response",
        tool: shortName(call.name),
        before: snippetOf(call),
        after: clip(result, SNIPPET_LENGTH),
      },
      steps: [index],
    });
  }
  return observations;
}

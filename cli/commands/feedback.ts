import { type Command, InvalidArgumentError } from "commander";
import type { BatchReply, FeedbackRecord } from "../../sdk/src/core/wire.ts";
import { askOnce } from "../api/ask.ts";
import { Api, hasErrorCode } from "../api/client.ts";
import { findTraceId } from "../api/trace-name.ts";
import { present } from "../output/present.ts";
import { UsageError, UserError } from "../terminal.ts";
import { filled, queryCommand, type QueryOptions, STEP, TRACE } from "./options.ts";

interface Options extends QueryOptions {
  score?: number;
  comment?: string;
  id?: string;
}

function scoreOf(text: string): number {
  const score = Number(filled(text));
  if (Math.abs(score) <= 1) return score;
  throw new InvalidArgumentError("Give a number from -1 to 1.");
}

/** Feedback names a step by its id, since a late step would shift an index. */
async function stepIdOf(api: Api, trace_id: string, step_index: string): Promise<string> {
  const step = await askOnce(api, "get_step_context", { trace_id, step_index, view: "outline" });
  // Only later pages lack it.
  return step.step_id!;
}

/** A key that may only ingest can look nothing up, so with one the names have to be whole ids. */
async function subjectOf(
  api: Api,
  name: string,
  step: string | undefined,
): Promise<{ trace_id: string; step_id?: string }> {
  try {
    const trace_id = await findTraceId(api, name);
    return { trace_id, step_id: step === undefined ? undefined : await stepIdOf(api, trace_id, step) };
  } catch (error) {
    const needsLookUp = name === "latest" || /^(\d+|latest)$/.test(step ?? "");
    if (needsLookUp || !hasErrorCode(error, "forbidden")) throw error;
    return { trace_id: name, step_id: step };
  }
}

export function addFeedback(program: Command): void {
  queryCommand(program, "feedback", "score a trace or a step, or comment on it")
    .argument("<trace>", TRACE)
    .argument("[step]", STEP)
    .option("--score <number>", "from -1, a thumbs-down, to 1", scoreOf)
    .option("--comment <text>", "what was good or bad", filled)
    .option("--id <id>", "makes it safe to repeat: the first with this id is kept", filled)
    .action(async (name: string, step: string | undefined, options: Options) => {
      const { score, comment, id = crypto.randomUUID() } = options;
      if (score === undefined && comment === undefined) throw new UsageError("Give --score, --comment, or both.");
      const api = new Api(options);
      const record: FeedbackRecord = { ...(await subjectOf(api, name, step)), id, score, comment };
      const reply = await api.json<BatchReply>("/steps", {
        method: "POST",
        body: { feedback: [record] },
        repeatable: true,
      });
      const [rejection] = reply.rejected;
      if (rejection) throw new UserError(rejection.message);
      present(options, record, (stored) => [`Stored feedback on ${step ? `step ${step} of ` : ""}${stored.trace_id}.`]);
    });
}

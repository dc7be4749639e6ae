import * as z from "zod";
import { ServiceError } from "../../errors.ts";
import { purge } from "../../jobs/erasure.ts";
import { demand } from "../../roles.ts";
import { markErased } from "../../store/erasure.ts";
import { databaseOf } from "../../store/store.ts";
import { quote } from "../../text.ts";
import { isValidId } from "../../validation.ts";
import type { QueryContext } from "../support/query-context.ts";
import { phrase, tool, withNextStep } from "../../phrase.ts";

export const erasureSchema = z.object({
  trace_id: z.string(),
  project: z.string(),
  erased: z.literal(true),
  complete: z.boolean().describe("False if the cron trigger has the rest to delete. It is unreadable either way."),
});

export async function eraseTrace(
  { store, role, budget }: QueryContext,
  traceId: string,
): Promise<z.output<typeof erasureSchema>> {
  demand(role, "manage a project");
  const trace = isValidId(traceId) ? await markErased(store, traceId) : undefined;
  if (!trace) {
    const fact = `There is no trace ${quote(traceId)} in this project.`;
    throw new ServiceError(
      "not_found",
      withNextStep(fact, phrase`Erasing takes the exact id, from ${tool("list_traces")}.`),
    );
  }
  const complete = await purge({ store, database: databaseOf(store, trace), budget }, [trace]);
  return { trace_id: traceId, project: store.project, erased: true, complete };
}

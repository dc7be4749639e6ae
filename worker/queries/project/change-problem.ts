// Muting, resolving and reopening a problem.
import * as z from "zod";
import { unusedTools } from "../../reading/unused-tools.ts";
import { demand } from "../../roles.ts";
import { ALL_FACTS } from "../../store/fact-filter.ts";
import { problemStates, setProblemState } from "../../store/problem-states.ts";
import { beginningsOf } from "../../store/problems.ts";
import type { Store } from "../../store/store.ts";
import { validate } from "../../validation.ts";
import { choice } from "../support/arguments.ts";
import type { QueryContext } from "../support/query-context.ts";
import { noSuchProblem } from "./list-problems.ts";

export const problemChangeSchema = z.strictObject({ status: choice(["muted", "resolved", "open"]) });
export const changedProblemSchema = problemChangeSchema.extend({ problem_id: z.string() });

/** A mistyped id would otherwise be muted without a word, and the real problem go on alerting. */
async function isKnown(store: Store, id: string): Promise<boolean> {
  if ((await beginningsOf(store, [id])).get(id) || (await problemStates(store)).has(id)) return true;
  return (await unusedTools(store, ALL_FACTS)).some((problem) => problem.id === id);
}

export async function changeProblem(
  { store, role }: QueryContext,
  given: string,
  body: unknown,
): Promise<z.output<typeof changedProblemSchema>> {
  demand(role, "manage a project");
  const { status } = validate(problemChangeSchema, body, "invalid_argument", "The body");
  const id = given.trim().toLowerCase();
  if (!(await isKnown(store, id))) throw noSuchProblem(id);
  await setProblemState(store, id, status);
  return { problem_id: id, status };
}

// How a trace's match is shown in a result.
import * as z from "zod";
import type { Renderings } from "../paging/renderings.ts";
import { countBeyond, sentences, serviceText } from "../support/results.ts";
import { type Match, matchSchema } from "./trace-search.ts";

export const matchItemSchema = matchSchema.extend({ summary: serviceText });
export type MatchItem = z.output<typeof matchItemSchema>;

function whenSeen({ first_seen: first, last_seen: last, searched_steps: searched }: Match): string {
  if (first && last) return `The model first saw it at step ${first.step_index} and last at step ${last.step_index}.`;
  return searched ? "The model did not see it there." : "The model never saw it.";
}

function summarise(match: Match): string {
  const { searched_steps: searched, lost_at_step: lost, first_said: written } = match;
  const undelivered = match.returned_by.find((result) => !result.reached_model);
  const isWrittenFirst = written !== undefined && written.step_index < (match.first_seen?.step_index ?? Infinity);
  return sentences([
    searched && `This covers only steps ${searched.join(" to ")}.`,
    whenSeen(match),
    lost !== undefined && `Step ${lost} goes on without it.`,
    undelivered && `A tool returned it for step ${undelivered.step_index}, and the model did not get it then.`,
    isWrittenFirst && `The model itself wrote it first, at step ${written.step_index}.`,
  ]);
}

export function matchRenderings(match: Match): Renderings<MatchItem> {
  const stepOnly = (place: Match["first_seen"]): Match["first_seen"] =>
    place && { step_index: place.step_index, step_id: place.step_id };
  const whole = { summary: summarise(match), ...match };
  const brief = {
    ...whole,
    first_seen: stepOnly(match.first_seen),
    last_seen: stepOnly(match.last_seen),
    first_said: undefined,
    returned_by: [],
    more_results: countBeyond(match.returned_by.length + (match.more_results ?? 0), 0),
  };
  return [() => whole, () => brief];
}

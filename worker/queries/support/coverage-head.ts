// The head of every result that is drawn from a trace's analysis. It carries what analysis could not look at.
import * as z from "zod";
import { type BlindSpot, type Coverage, isComplete, notChecked } from "../../analysis/coverage/coverage.ts";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import { runsOf } from "../../analysis/summary/step-ranges.ts";
import { count, type Note, resultFields, resultHead, serviceText, stepRunSchema } from "./results.ts";

const LISTED_RUNS = 3;

// Reasons and types are plain text here, because each tool's definition would repeat their lists.
const blindSpotSchema = z.object({
  reason: serviceText,
  types: z.array(serviceText).optional().describe("Not checked. Absent means all."),
  steps: z.array(stepRunSchema).optional(),
  step_count: count.optional(),
});

export const coverageFields = {
  ...resultFields,
  coverage: z.object({ complete: z.boolean(), blind_spots: z.array(blindSpotSchema).optional() }).optional(),
};
type CoverageHead = z.output<z.ZodObject<typeof coverageFields>>;

const blindSpotItem = ({ reason, types, steps }: BlindSpot): z.output<typeof blindSpotSchema> => ({
  reason,
  types: types.length === FINDING_TYPES.length ? undefined : types,
  steps: steps.length > 0 ? runsOf(steps).slice(0, LISTED_RUNS) : undefined,
  step_count: steps.length || undefined,
});

const isPending = ({ reason }: BlindSpot): boolean => reason === "analysis_pending";

/** For a page with little room. It still says that something was not checked. */
export const briefHead = (coverage: Coverage, notes: Note[] = []): CoverageHead => ({
  ...resultHead({ pending: coverage.some(isPending) }, notes),
  coverage: coverage.length > 0 ? { complete: isComplete(coverage) } : undefined,
});

/** For a result that has the blind spots in words under `not_checked`. */
export const structuredHead = (coverage: Coverage, notes: Note[] = []): CoverageHead => ({
  ...briefHead(coverage, notes),
  coverage:
    coverage.length > 0 ? { complete: isComplete(coverage), blind_spots: coverage.map(blindSpotItem) } : undefined,
});

/** The blind spots as data, and in words among the notes. Any result's head has a note on pending analysis already. */
export const coverageHead = (coverage: Coverage, notes: Note[] = []): CoverageHead =>
  structuredHead(coverage, [...notes, ...notChecked(coverage.filter((spot) => !isPending(spot)))]);

// What the viewer shows of a project's agents.

import type * as z from "zod";
import { getFleetHealthQuery, readFleet } from "../quality/get-fleet-health.ts";
import { defineView } from "../support/define-query.ts";
import { wordsSchema } from "../support/results.ts";

const fleetViewSchema = getFleetHealthQuery.output.extend({ coverage: wordsSchema.optional() });
export type FleetView = z.output<typeof fleetViewSchema>;

export const viewFleetQuery = defineView({
  input: getFleetHealthQuery.input,
  output: fleetViewSchema,

  redacted: (args) => args,

  async run(context, args) {
    const { page, coverage } = await readFleet(context, args);
    return { ...page, coverage };
  },
});

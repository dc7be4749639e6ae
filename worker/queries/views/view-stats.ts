// What the viewer shows of a project's statistics: the groups, and the metadata keys that it can offer to group by.
import * as z from "zod";
import { labelsInUse } from "../../store/listing.ts";
import { getProjectStatsQuery } from "../project/get-project-stats.ts";
import { defineView } from "../support/define-query.ts";
import { serviceText } from "../support/results.ts";

const RECENT_TRACES = 200;
const OFFERED_KEYS = 30;

const statsViewSchema = getProjectStatsQuery.output.extend({ metadata_keys: z.array(serviceText) });
export type StatsView = z.output<typeof statsViewSchema>;

export const viewStatsQuery = defineView({
  input: getProjectStatsQuery.input,
  output: statsViewSchema,

  redacted: (args) => getProjectStatsQuery.redacted?.(args),

  async run(context, args) {
    const stats = await getProjectStatsQuery.run(context, args);
    const { metadataKeys } = await labelsInUse(context.store, RECENT_TRACES);
    return { ...stats, metadata_keys: metadataKeys.slice(0, OFFERED_KEYS) };
  },
});

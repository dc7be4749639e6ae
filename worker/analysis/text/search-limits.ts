// What a search could not look through, in words for a person. The CLI and the viewer both say it.
import { plural } from "../../numbers.ts";

interface Searched {
  unsearched_steps?: number;
  damaged_traces?: string[];
  unreachable_databases?: string[];
}

export function searchLimits(searched: Searched): string[] {
  const { unsearched_steps: steps = 0, damaged_traces: damaged = [], unreachable_databases: down = [] } = searched;
  return [
    steps > 0 && `The text may also be in ${plural(steps, "step")} whose input is not all stored.`,
    damaged.length > 0 && `Not searched, because stored content fails its checks: ${damaged.join(", ")}.`,
    down.length > 0 && `Not searched: the traces in a database that did not answer, ${down.join(", ")}.`,
  ].filter((sentence) => sentence !== false);
}

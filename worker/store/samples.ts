// Sums over a project's traces from which the spread of a measure can be told, and not only its mean.
import { joinSamples, type Sample } from "../analysis/checks/chance.ts";
import { type Measure, MEASURES } from "../analysis/checks/judge-release.ts";
import { askReachable } from "./each-database.ts";
import { type FactFilter, matchingFacts } from "./fact-filter.ts";
import { selectAll, type Store } from "./store.ts";

/** SQL over one trace's rows of facts: its amount y, which is null if that is unknown, and its weight x. */
const OF_TRACE: Record<Measure, { y: string; x: string }> = {
  // `used_tools` is null where a step cannot be read or none has a reply. That none of its findings were seen then means nothing.
  findings: { y: "iif(max(f.has_findings), 1, iif(count(f.used_tools) = count(*), 0, NULL))", x: "1" },
  failures: { y: "sum(f.failed_steps)", x: "sum(f.steps)" },
  cost: { y: "iif(sum(f.steps_without_cost) = 0, total(f.cost), NULL)", x: "1" },
  latency: { y: "iif(sum(f.timed_steps) = sum(f.steps), total(f.latency_sum), NULL)", x: "1" },
};

const amountsOf = (measure: Measure): string =>
  `${OF_TRACE[measure].y} AS ${measure}_y, ${OF_TRACE[measure].x} AS ${measure}_x`;

const sumsOf = (measure: Measure): string =>
  `SELECT '${measure}' AS measure, count(*) AS traces, total(y) AS y, total(x) AS x, total(y * y) AS yy, total(x * y) AS xy,
     total(x * x) AS xx FROM (SELECT ${measure}_y AS y, ${measure}_x AS x FROM amounts) WHERE y IS NOT NULL`;

/** It leaves out the databases in `store.unreachable`. */
export async function samplesOf(store: Store, filter: FactFilter): Promise<Record<Measure, Sample>> {
  const facts = matchingFacts(store.project, filter);
  const sql = `WITH amounts AS MATERIALIZED (SELECT ${MEASURES.map(amountsOf).join(", ")} ${facts.sql} GROUP BY f.trace)
    ${MEASURES.map(sumsOf).join(" UNION ALL ")}`;
  const answers = await askReachable(store, (database) =>
    selectAll<Sample & { measure: Measure }>(database, sql, facts.parameters),
  );
  const sampleOf = (measure: Measure): Sample => joinSamples(answers.flat().filter((row) => row.measure === measure));
  return {
    findings: sampleOf("findings"),
    failures: sampleOf("failures"),
    cost: sampleOf("cost"),
    latency: sampleOf("latency"),
  };
}

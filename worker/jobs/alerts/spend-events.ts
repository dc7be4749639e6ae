// The rule about spend: the project, or a value of a metadata key, has cost more than a limit in one UTC hour or day.
import { RECENT_MS, SPEND_PERIODS, type SpendRule, valueHashOf } from "../../analysis/alerts/rules.ts";
import type { NewEvent } from "../../store/alert-events.ts";
import { groupFacts, type Grouping } from "../../store/statistics.ts";
import { eventId, eventOf, unrecorded, type Watch } from "./events.ts";

/** A period is still looked at for this long after its end, since its last steps are analysed and added up only then. */
const AFTERMATH_MS = 900_000;
/** Only this many of the costliest values are looked at. */
const MOST_VALUES = 1000;

async function overLimitIn(watch: Watch, rule: SpendRule, since: number): Promise<NewEvent[]> {
  const { store, alert, now } = watch;
  const { metadata_key: key } = rule;
  const filter = { since, until: since + SPEND_PERIODS[rule.period] - 1, metadata: [] };
  // A period lies within one day, so by day the whole project is one group.
  const grouping: Grouping = key === undefined ? { by: "day" } : { by: "metadata", key };
  // A database that is down only makes a sum too small, so one that is over the limit is right.
  const { groups } = await groupFacts(store, { filter, grouping, order: "cost", limit: MOST_VALUES });
  return groups.flatMap(({ key: term, cost, last_at: lastAt }) => {
    const isOver = cost !== null && cost > rule.limit_usd;
    // An import or new prices can raise the sum of a period in which nothing has been spent for hours.
    const isSpending = lastAt >= now - RECENT_MS;
    if (term === null || !isOver || !isSpending) return [];
    const valueHash = key === undefined ? undefined : valueHashOf(alert.secret, term);
    if (rule.value_hash !== undefined && rule.value_hash !== valueHash) return [];
    const id = eventId(alert, "spend", rule.period, rule.limit_usd, since, key, valueHash);
    return eventOf(watch, id, { type: "spend", rule, since, dollars: cost, valueHash });
  });
}

export async function spendEvents(watch: Watch, rule: SpendRule): Promise<NewEvent[]> {
  const { store, alert, now } = watch;
  const startOfPeriod = (time: number): number => time - (time % SPEND_PERIODS[rule.period]);
  const starts = new Set([Math.max(alert.created_at, now - AFTERMATH_MS), now].map(startOfPeriod));
  const events = await Promise.all([...starts].map((since) => overLimitIn(watch, rule, since)));
  return unrecorded(store, events.flat());
}

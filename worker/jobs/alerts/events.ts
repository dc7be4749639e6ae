// What the rules of an alert find. An event's id says which event it is, so finding it again tells nobody twice.
import { type Happening, messageOf } from "../../analysis/alerts/message.ts";
import { RECENT_MS, type RuleType } from "../../analysis/alerts/rules.ts";
import { type NewEvent, recordedAmong } from "../../store/alert-events.ts";
import type { AlertRow } from "../../store/alerts.ts";
import type { FactFilter } from "../../store/fact-filter.ts";
import type { Store } from "../../store/store.ts";
import { sha256 } from "../../text.ts";

/** One alert, as it is evaluated at the time `now`. */
export interface Watch {
  store: Store;
  alert: AlertRow;
  now: number;
}

/** A sender's clock may be this far ahead of ours. */
const CLOCK_SKEW_MS = 300_000;

export const recentFacts = (now: number): FactFilter => ({
  since: now - RECENT_MS,
  until: now + CLOCK_SKEW_MS,
  metadata: [],
});

/** `occasion` is all that tells this event from the alert's others of its type. */
export const eventId = (alert: AlertRow, type: RuleType, ...occasion: unknown[]): string =>
  `msg_${sha256(JSON.stringify([alert.id, type, ...occasion])).slice(0, 24)}`;

export function eventOf({ alert, now }: Watch, id: string, happening: Happening & { type: RuleType }): NewEvent {
  const problem = happening.type === "spend" ? null : happening.problem.id;
  return { id, type: happening.type, problem, body: messageOf(alert, happening, now) };
}

export async function unrecorded<Event extends { id: string }>(store: Store, events: Event[]): Promise<Event[]> {
  const recorded = await recordedAmong(
    store.directory,
    events.map(({ id }) => id),
  );
  return events.filter(({ id }) => !recorded.has(id));
}

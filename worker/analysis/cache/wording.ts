// A cache verdict in words.
import { formatNumber } from "../../numbers.ts";
import { LOOK_BACK, MINUTE_MS } from "./rules.ts";
import type { CacheVerdict, ChangeKind, Miss, PrefixChange } from "./types.ts";

const SUBJECTS = {
  tools_changed: "A tool schema",
  system_changed: "System text",
  history_changed: "An earlier message",
};

export function describeChange({ kind, how, offset, volatile, isStamp }: PrefixChange): string {
  if (kind === "model_changed") return "The model changed";
  if (kind === "tool_order") return "The tool order changed";
  if (kind === "setting_changed") return "A parameter that is part of the cache key changed";
  if (how !== "edited") return `${SUBJECTS[kind]} was ${how === "added" ? "inserted" : how}`;
  const subject = kind === "system_changed" ? "The system prompt" : SUBJECTS[kind];
  const figure = isStamp ? "what looks like a time, count or id" : "a number";
  return `${subject} changed at character ${formatNumber(offset ?? 0)}${volatile ? `, in ${figure}` : ""}`;
}

/** The cause whose remedy fits the change. */
export const causeOfChange = ({ kind, isStamp }: PrefixChange): ChangeKind | "system_stamped" =>
  kind === "system_changed" && isStamp ? "system_stamped" : kind;

export function describeMiss(
  miss: Miss,
  { minimum, lifetimeMs }: Pick<CacheVerdict, "minimum" | "lifetimeMs">,
): string {
  return {
    expired: `The entry probably expired: more than ${formatNumber(lifetimeMs / MINUTE_MS)} minutes passed between the calls.`,
    too_short: `The shared prefix is under ${formatNumber(minimum)} tokens, the least that this model caches.`,
    no_marker: "This model caches only up to a cache marker, and the request has none.",
    marker_too_far: `No marker is within ${LOOK_BACK} blocks after the end of the earlier entry, so the provider did not find it.`,
    concurrent: "The earlier call had not ended, so its entry may not have been ready.",
    edited_by_provider: "The provider cleared or summarised earlier content, which changes the prefix.",
    stated_by_provider: "The provider says that the request changed, in a way that is not seen here.",
    unexplained: "The prefix is the same, yet the provider reported few cached tokens. It does not promise a hit.",
  }[miss];
}

export const MISS_REMEDIES: Record<Miss, string | undefined> = {
  expired: "Ask for a longer cache lifetime if such pauses are usual.",
  too_short: undefined,
  no_marker: "Add a cache marker to the request, or to its last lasting block.",
  marker_too_far: "Keep a second marker where the previous request ended.",
  concurrent: "Let one call start its response before sending others with the same prefix.",
  edited_by_provider: "Have the provider clear rarely and much at once, as with clear_at_least.",
  stated_by_provider: "Keep what the provider's reason names the same, also in any gateway that the call passes.",
  unexplained:
    "Put any marker on content that the next call keeps, and send one prompt_cache_key where the API has it.",
};

// Adding and editing segments. Each checks all that it is given before it changes anything.
import { assessNow } from "./assess.ts";
import { checkContent, checkId, checkOptions, demand } from "./check.ts";
import { addLoss, lossShareOf, isLasting, SUMMARY_LOSS } from "./continuity.ts";
import { CompactionError, MembershipError, SplitError } from "./errors.ts";
import { hashText } from "./features.ts";
import { totalWorth, weigh } from "./loss.ts";
import type { State } from "./state.ts";
import type { Group, Segment, SegmentOptions } from "./types.ts";
import { type Entry, highest } from "./window.ts";

export type NewSegment = SegmentOptions & { content: string };
export type SegmentChanges = Partial<Omit<NewSegment, "id">>;

export interface Duplicate {
  isDuplicate: true;
  existingId: string;
}

export const copyOf = ({ segment }: Entry): Segment => ({
  ...segment,
  tags: [...segment.tags],
  toolCallIds: [...segment.toolCallIds],
});

/** The id made from a content, and the active segment that has that content already, if one does. */
function autoId({ window }: State, content: string): { id: string; twin?: Entry } {
  const stem = `auto-${hashText(content).toString(36)}`;
  for (let tries = 0; ; tries++) {
    const id = tries === 0 ? stem : `${stem}-${tries}`;
    const entry = window.find(id);
    if (!entry) return { id };
    if (entry.segment.state === "active" && entry.segment.content === content) return { id, twin: entry };
  }
}

function build({ providers, window }: State, given: (NewSegment & { id: string })[]): Entry[] {
  window.demandFree(given.map(({ id }) => id));
  const counts = providers.count(given.flatMap(({ content, tokenCount }) => (tokenCount === undefined ? content : [])));
  const readings = providers.read(given.map(({ content }) => content));
  const now = Date.now();
  let counted = 0;
  return given.map(
    (
      {
        id,
        content,
        protection = "default",
        importance = 0.5,
        role = null,
        origin = null,
        tags = [],
        toolCallIds = [],
        tokenCount,
      },
      at,
    ) => ({
      segment: {
        id,
        content,
        tokenCount: tokenCount ?? counts[counted++]!,
        protection,
        importance,
        role,
        origin,
        tags: [...tags],
        toolCallIds: [...toolCallIds],
        state: "active",
        groupId: null,
        createdAt: now,
        updatedAt: now,
      },
      reading: readings[at],
    }),
  );
}

function check(given: NewSegment): void {
  checkContent(given?.content);
  checkOptions(given);
}

function append(state: State, entries: Entry[]): Segment[] {
  state.window.insert(entries);
  state.memory.ledger.added += entries.length;
  for (const entry of entries) state.emit("segmentAdded", { segment: copyOf(entry) });
  if (entries.some(({ segment }) => segment.protection === "pinned")) state.watchCeiling();
  return entries.map(copyOf);
}

export function seed(state: State, given: NewSegment[]): Segment[] {
  demand(Array.isArray(given), "seed takes an array of segments.");
  given.forEach(check);
  const entries = build(
    state,
    given.map((each) => ({
      ...each,
      protection: each.protection ?? "seed",
      id: each.id ?? autoId(state, each.content).id,
    })),
  );
  if (state.memory.hasAdded) state.emit("lateSeeding", {});
  // Only seeds from before the first `add` set the baseline, because later the window may have degraded.
  else state.memory.isSeeding ||= entries.length > 0;
  return append(state, entries);
}

export function add(state: State, given: NewSegment): Segment | Duplicate {
  check(given);
  const { id, twin } = given.id === undefined ? autoId(state, given.content) : { id: given.id };
  // Two calls can have the same result, and each needs its own.
  if (twin && !given.toolCallIds?.length) return { isDuplicate: true, existingId: id };
  const entries = build(state, [{ ...given, id: twin ? `${id}.${state.memory.ledger.added}` : id }]);
  const { memory } = state;
  const { scores, entries: seeds = [] } = memory.isSeeding ? assessNow(state) : {};
  Object.assign(memory, { isSeeding: false, hasAdded: true });
  if (scores) {
    memory.baseline = { ...scores, capturedAt: Date.now(), segmentCount: seeds.length };
    state.emit("baselineCaptured", { baseline: { ...memory.baseline } });
  }
  return append(state, entries)[0]!;
}

export function setContent(
  { providers }: State,
  entry: Entry,
  content: string,
  tokenCount = providers.count([content])[0]!,
): void {
  entry.reading = providers.read([content])[0];
  Object.assign(entry.segment, { content, tokenCount, updatedAt: Date.now() });
}

const EDITABLE = ["protection", "importance", "role", "origin", "tags", "toolCallIds", "tokenCount"] as const;

export function update(
  state: State,
  id: string,
  changes: SegmentChanges,
  event: "segmentUpdated" | "segmentReplaced",
): Segment {
  const entry = state.window.get(id, "active");
  checkOptions(changes);
  if (changes.content !== undefined || event === "segmentReplaced") {
    checkContent(changes.content);
    state.window.demandUnpinned(entry, "changed");
    setContent(state, entry, changes.content!, changes.tokenCount);
  }
  const fields = EDITABLE.flatMap((field) =>
    changes[field] === undefined ? [] : [[field, structuredClone(changes[field])]],
  );
  Object.assign(entry.segment, Object.fromEntries(fields), { updatedAt: Date.now() });
  state.emit(event, { segment: copyOf(entry) });
  state.watchCeiling();
  return copyOf(entry);
}

export function compact(state: State, id: string, summary: string): Segment {
  const { window, memory } = state;
  const entry = window.get(id, "active");
  checkContent(summary);
  window.demandUnpinned(entry, "compacted");
  const was = weigh(window, entry.segment);
  const summaryTokens = state.providers.count([summary])[0]!;
  const tokensSaved = was.tokenCount - summaryTokens;
  if (tokensSaved <= 0)
    throw new CompactionError(
      `The summary has ${summaryTokens} tokens, and the segment ${id} only ${was.tokenCount}.`,
      { id },
    );
  const cost = (lossShareOf(was, totalWorth(window, window.active)) * SUMMARY_LOSS * tokensSaved) / was.tokenCount;
  addLoss(memory.ledger, "compaction", { segmentId: id, cost }, isLasting(was));
  memory.ledger.totals.compactions++;
  memory.ledger.totals.tokensLost += tokensSaved;
  setContent(state, entry, summary, summaryTokens);
  entry.segment.origin = "summary:compacted";
  state.emit("segmentCompacted", { segment: copyOf(entry), tokensSaved });
  return copyOf(entry);
}

export function split(state: State, id: string, how: string[] | ((content: string) => string[])): Segment[] {
  const entry = state.window.get(id, "active");
  state.window.demandUnpinned(entry, "split");
  const { segment } = entry;
  const parts: unknown = typeof how === "function" ? how(segment.content!) : how;
  if (!Array.isArray(parts) || parts.length === 0 || !parts.every((part) => typeof part === "string" && part !== ""))
    throw new SplitError("A split must give one or more strings that are not empty.", { id });
  const children = build(
    state,
    (parts as string[]).map((content, at) => ({ id: `${id}:${at}`, content })),
  );
  for (const child of children) {
    const { id: childId, content, tokenCount, updatedAt } = child.segment;
    child.segment = { ...copyOf(entry), id: childId, content, tokenCount, updatedAt };
  }
  state.window.insert(children, entry);
  state.emit("segmentSplit", { segment: copyOf(entry), children: children.map(copyOf) });
  return children.map(copyOf);
}

export function createGroup(
  state: State,
  id: string,
  memberIds: string[],
  options: Pick<SegmentOptions, "protection" | "importance">,
): Group {
  const { window } = state;
  checkId(id);
  checkOptions(options);
  window.demandFree([id]);
  demand(Array.isArray(memberIds) && memberIds.length > 0, "A group needs one or more members.");
  const members = [...new Set(memberIds)].map((each) => window.get(each, "active").segment);
  const taken = members.find(({ groupId }) => groupId !== null);
  if (taken)
    throw new MembershipError(`The segment ${taken.id} is in the group ${taken.groupId} already.`, { id: taken.id });
  const group = {
    id,
    memberIds: members.map((member) => member.id),
    protection: options.protection ?? highest(members.map(({ protection }) => protection)),
    importance: options.importance ?? members.reduce((most, { importance }) => Math.max(most, importance), 0),
  };
  window.groups.set(id, group);
  for (const member of members) member.groupId = id;
  state.emit("groupCreated", { group: structuredClone(group) });
  state.watchCeiling();
  return structuredClone(group);
}

export function dissolveGroup(state: State, id: string): void {
  const group = state.window.group(id);
  for (const member of group.memberIds) state.window.get(member).segment.groupId = null;
  state.window.groups.delete(id);
  state.emit("groupDissolved", { group });
  state.watchCeiling();
}

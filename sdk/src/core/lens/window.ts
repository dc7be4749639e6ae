// The segments and groups of a window, in order. Evicted segments keep their place.
import { rankOf } from "./check.ts";
import {
  DuplicateIdError,
  GroupNotFoundError,
  InvalidStateError,
  ProtectionError,
  SegmentNotFoundError,
} from "./errors.ts";
import type { Reading } from "./providers.ts";
import type { Capacity } from "./reports.ts";
import type { Group, Protection, Segment } from "./types.ts";

export interface Entry {
  segment: Segment;
  /** Absent while its content is not held. */
  reading: Reading | undefined;
}

export const highest = (protections: Protection[]): Protection =>
  protections.reduce((a, b) => (a === b || rankOf(a) >= rankOf(b) ? a : b));

export class Window {
  readonly entries: Entry[] = [];
  readonly groups = new Map<string, Group>();
  readonly #byId = new Map<string, Entry>();

  get active(): Entry[] {
    return this.entries.filter(({ segment }) => segment.state === "active");
  }

  find(id: string): Entry | undefined {
    return this.#byId.get(id);
  }

  get(id: string, state?: Segment["state"]): Entry {
    const entry = this.#byId.get(id);
    if (!entry) throw new SegmentNotFoundError(`There is no segment ${id}.`, { id });
    if (state && entry.segment.state !== state)
      throw new InvalidStateError(`The segment ${id} is ${entry.segment.state}.`, { id });
    return entry;
  }

  group(id: string): Group {
    const group = this.groups.get(id);
    if (group) return group;
    throw new GroupNotFoundError(`There is no group ${id}.`, { id });
  }

  /** Segments and groups share their ids, since `evict` takes either. */
  demandFree(ids: string[]): void {
    const seen = new Set<string>();
    for (const id of ids) {
      if (this.#byId.has(id) || this.groups.has(id) || seen.has(id))
        throw new DuplicateIdError(`The id ${id} is in use.`, { id });
      seen.add(id);
    }
  }

  /** At the end, or in place of `old`. */
  insert(entries: Entry[], old?: Entry): void {
    if (old) {
      this.#byId.delete(old.segment.id);
      this.entries.splice(this.entries.indexOf(old), 1, ...entries);
      const group = this.groups.get(old.segment.groupId ?? "");
      if (group)
        group.memberIds = group.memberIds.flatMap((id) =>
          id === old.segment.id ? entries.map(({ segment }) => segment.id) : id,
        );
    } else for (const entry of entries) this.entries.push(entry);
    for (const entry of entries) this.#byId.set(entry.segment.id, entry);
  }

  /** Its own, or its group's if that is higher. */
  protectionOf({ protection, groupId }: Segment): Protection {
    return groupId === null ? protection : highest([protection, this.group(groupId).protection]);
  }

  importanceOf({ importance, groupId }: Segment): number {
    return groupId === null ? importance : this.group(groupId).importance;
  }

  demandUnpinned({ segment }: Entry, action: string): void {
    if (this.protectionOf(segment) === "pinned")
      throw new ProtectionError(`The segment ${segment.id} is pinned, and cannot be ${action}.`, { id: segment.id });
  }

  /** `among`, divided into what goes together: a group's members, and a tool call with its result. */
  units(among: Entry[]): Entry[][] {
    // This is union-find: each index points toward the one that stands for its unit.
    const leaders = [...among.keys()];
    const leaderOf = (at: number): number => {
      while (leaders[at] !== at) {
        leaders[at] = leaders[leaders[at]!]!;
        at = leaders[at]!;
      }
      return at;
    };
    const latest = new Map<string, number>();
    const join = (at: number, tie: string, isOpening: boolean): void => {
      const other = latest.get(tie);
      if (other !== undefined && !isOpening) leaders[leaderOf(at)] = leaderOf(other);
      latest.set(tie, at);
    };
    among.forEach(({ segment: { groupId, toolCallIds, role } }, at) => {
      if (groupId !== null) join(at, `group ${groupId}`, false);
      // Models use an id again, so a call that follows a result starts another exchange.
      for (const id of toolCallIds)
        join(at, id, role === "assistant" && among[latest.get(id) ?? -1]?.segment.role === "tool");
    });
    const units = new Map<number, Entry[]>();
    for (const [at, entry] of among.entries()) {
      const unit = units.get(leaderOf(at)) ?? [];
      unit.push(entry);
      units.set(leaderOf(at), unit);
    }
    return [...units.values()];
  }

  /** All that goes with the segment or group `id`, and is in `state`. */
  unitOf(id: string, state: Segment["state"]): Entry[] {
    const entry = this.get(this.groups.get(id)?.memberIds[0] ?? id, state);
    const isTied = ({ segment }: Entry): boolean =>
      segment.state === state && (segment.groupId !== null || segment.toolCallIds.length > 0);
    return isTied(entry) ? this.units(this.entries.filter(isTied)).find((unit) => unit.includes(entry))! : [entry];
  }

  capacity(capacity: number): Capacity {
    let total = 0;
    let pinnedTokens = 0;
    let seedTokens = 0;
    for (const { segment } of this.entries) {
      if (segment.state !== "active") continue;
      const protection = this.protectionOf(segment);
      total += segment.tokenCount;
      if (protection === "pinned") pinnedTokens += segment.tokenCount;
      if (protection === "seed") seedTokens += segment.tokenCount;
    }
    return {
      capacity,
      totalActiveTokens: total,
      utilization: total / capacity,
      headroom: capacity - total,
      pinnedTokens,
      seedTokens,
      managedTokens: total - pinnedTokens - seedTokens,
      availableCapacity: capacity - pinnedTokens,
    };
  }
}

// A lens as JSON, without its caches and functions.
import { checkOptions, demand } from "./check.ts";
import type { Journal } from "./diagnostics.ts";
import { ConfigurationError } from "./errors.ts";
import { copyOf } from "./segments.ts";
import type { Memory, State } from "./state.ts";
import type { Group, Segment, Tokenizer } from "./types.ts";

const FORMAT = "ctxtrail-lens-1";

export interface LensSnapshot {
  format: typeof FORMAT;
  includesContent: boolean;
  tokenizer: string;
  segments: Segment[];
  groups: Group[];
  memory: Memory;
  journal: Journal;
}

export function snapshotOf({ window, memory, diagnostics, providers }: State, includesContent: boolean): LensSnapshot {
  const segments = window.entries.map((entry) =>
    includesContent ? copyOf(entry) : { ...copyOf(entry), content: null },
  );
  const rest = structuredClone({ groups: [...window.groups.values()], memory, journal: diagnostics.journal });
  return { format: FORMAT, includesContent, tokenizer: providers.tokenizer.name, segments, ...rest };
}

export function checkSnapshot(snapshot: LensSnapshot): void {
  const check = (isRight: unknown, message: string): void => demand(isRight, message, ConfigurationError);
  check(snapshot?.format === FORMAT, `This is not a lens's snapshot: its format must be ${FORMAT}.`);
  check(snapshot.includesContent, "This snapshot was made without its content, and cannot be restored.");
  const { segments, groups, memory, journal } = snapshot;
  check(
    Array.isArray(segments) && Array.isArray(groups) && memory?.settings && memory.ledger && memory.task && journal,
    "This snapshot is not whole.",
  );
  for (const [at, { id, protection, importance, tokenCount, state, content }] of segments.entries()) {
    checkOptions({ id, protection, importance, tokenCount });
    check(state === "evicted" || typeof content === "string", `This snapshot has no content for segments[${at}].`);
  }
}

/** Counts every segment that has its content again. A tokenizer that fails changes nothing. */
export function recount({ window, providers }: State, tokenizer: Tokenizer): void {
  const held = window.entries.filter(({ segment }) => segment.content !== null);
  const counts = providers.count(
    held.map(({ segment }) => segment.content!),
    tokenizer,
  );
  for (const [at, { segment }] of held.entries()) segment.tokenCount = counts[at]!;
  providers.tokenizer = tokenizer;
}

export function load(state: State, snapshot: LensSnapshot): void {
  const { segments, groups, memory, journal } = structuredClone(snapshot);
  state.window.insert(segments.map((segment) => ({ segment, reading: undefined })));
  for (const group of groups) state.window.groups.set(group.id, group);
  state.memory = { ...memory, settings: state.memory.settings };
  state.diagnostics.journal = journal;
  if (state.providers.tokenizer.name !== snapshot.tokenizer) recount(state, state.providers.tokenizer);
  state.readAll();
}

import { sortedJson, unsortedHashes } from "./hash.ts";
import { Ignored } from "./ignore.ts";
import { readSnapshot } from "./normalize.ts";
import { type Change, type LoneCall, type SnapshotCall, type SnapshotDiff, type Status, STATUSES } from "./types.ts";

/** Indexes into the baseline's calls and the current run's. */
type Pair = [before: number, after: number];

const LOOK_AHEAD = 32;

/** How many values two sets of arguments have in common. */
function likeness(a: unknown, b: unknown): number {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return Number(a === b);
  return Object.entries(a).reduce((sum, [key, each]) => sum + likeness(each, (b as Record<string, unknown>)[key]), 0);
}

/** Pairs equal calls first, and then each that is left with the likest call of its tool. */
function pairCalls(before: SnapshotCall[], after: SnapshotCall[]): { pairs: Pair[]; gone: number[]; fresh: number[] } {
  const [gone, fresh] = [new Set(before.keys()), new Set(after.keys())];
  const pairs: Pair[] = [];
  for (const keyOf of [(call: SnapshotCall) => sortedJson([call.name, call.args]), (call: SnapshotCall) => call.name]) {
    const waiting = new Map<string, number[]>();
    for (const b of [...fresh].reverse()) {
      const key = keyOf(after[b]!);
      waiting
        .set(key, waiting.get(key) ?? [])
        .get(key)!
        .push(b);
    }
    for (const a of gone) {
      const queue = waiting.get(keyOf(before[a]!)) ?? [];
      const near = queue.slice(-LOOK_AHEAD).map((each) => likeness(before[a]!.args, after[each]!.args));
      const [b] = queue.splice(queue.length - near.length + near.lastIndexOf(Math.max(...near)), 1);
      if (b === undefined) continue;
      pairs.push([a, b]);
      gone.delete(a);
      fresh.delete(b);
    }
  }
  return { pairs: pairs.sort((x, y) => x[1] - y[1]), gone: [...gone], fresh: [...fresh] };
}

/** Whether both lists hold the same keys in the same order, apart from calls that ran together in either. */
function inSameOrder(
  before: SnapshotCall[],
  after: SnapshotCall[],
  keyOf: (call: SnapshotCall, at: number) => string,
): boolean {
  if (before.length !== after.length) return false;
  let from = 0;
  for (let end = 1; end <= before.length; end++) {
    if ([before, after].some((calls) => calls[end]?.group !== undefined && calls[end]!.group === calls[end - 1]!.group))
      continue;
    const [a, b] = [before, after].map((calls) =>
      calls
        .slice(from, end)
        .map((call, at) => keyOf(call, from + at))
        .sort()
        .join("\n"),
    );
    if (a !== b) return false;
    from = end;
  }
  return true;
}

/** A result that either run did not keep is unknown, and so no change. */
function isSameResult(was: SnapshotCall, now: SnapshotCall, ignored: Ignored): boolean {
  const inResult = ignored.at("result");
  if (!was.result_hash || !now.result_hash || inResult.isAll || ignored.at("result_hash").isAll) return true;
  if (was.result !== undefined && now.result !== undefined) return isEqual(was.result, now.result, inResult);
  return (
    [was.result_hash, unsortedHashes.get(was)].includes(now.result_hash) || unsortedHashes.get(now) === was.result_hash
  );
}

const isEqual = (a: unknown, b: unknown, ignored: Ignored): boolean =>
  sortedJson(ignored.strip(a)) === sortedJson(ignored.strip(b));

/** An output that is an object is kept as JSON text. */
function decoded(value: unknown): unknown {
  try {
    return typeof value === "string" && /^[[{]/.test(value) ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

function diffCalls(
  before: SnapshotCall[],
  after: SnapshotCall[],
  ignored: Ignored,
): Omit<SnapshotDiff, "same" | "status"> {
  const changes: Change[] = [];
  const keyWith = (fields: (keyof SnapshotCall)[]) => (call: SnapshotCall, at: number) =>
    sortedJson(fields.map((field) => ignored.at(at, field).strip(call[field])));
  // Calls are paired before anything is ignored, so that ignoring can only take changes away. These two tests make up
  // for pairs that the ignored parts have misled.
  if (inSameOrder(before, after, keyWith(["name", "args", "result_hash", "error"])))
    return { changes, additions: [], removals: [] };
  const isAligned = inSameOrder(before, after, keyWith(["name", "args"]));

  const { pairs, gone, fresh } = pairCalls(before, after);
  const lone = (indexes: number[], calls: SnapshotCall[]): LoneCall[] =>
    indexes.flatMap((at) => (isAligned || ignored.at(at).isAll ? [] : { path: `tools[${at}]`, value: calls[at]! }));
  const [additions, removals] = [lone(fresh, after), lone(gone, before)];
  const names = { from: before.map((call) => call.name), to: after.map((call) => call.name) };
  if (additions.length + removals.length > 0) changes.push({ path: "tools[].name", status: "TOOLS_CHANGED", ...names });

  const note = (b: number, field: string, status: Status, from: unknown, to: unknown): void =>
    void changes.push({ path: `tools[${b}].${field}`, status, from: from ?? null, to: to ?? null });
  for (const b of fresh) {
    if (after[b]!.error && !ignored.at(b, "error").isAll) note(b, "error", "REGRESSION", null, after[b]!.error);
  }
  for (const [a, b] of pairs) {
    const [was, now, here] = [before[a]!, after[b]!, ignored.at(b)];
    if (!isEqual(was.error, now.error, here.at("error")))
      note(b, "error", was.error ? "OUTPUT_DRIFT" : "REGRESSION", was.error, now.error);
    if (!isAligned && !isEqual(was.args, now.args, here.at("args")))
      note(b, "args", "TOOLS_CHANGED", was.args, now.args);
    if (!isSameResult(was, now, here)) note(b, "result_hash", "OUTPUT_DRIFT", was.result_hash, now.result_hash);
  }

  const numbers = new Map(
    pairs.flatMap(([a, b], number) => [[before[a]!, number] as const, [after[b]!, number] as const]),
  );
  const [kept, keptAfter] = [before, after].map((calls) => calls.filter((call) => numbers.has(call)));
  if (
    !isAligned &&
    !ignored.everywhere.at("order").isAll &&
    !inSameOrder(kept!, keptAfter!, (call) => String(numbers.get(call)))
  ) {
    changes.push({ path: "tools[].order", status: "TOOLS_REORDERED", ...names });
  }
  return { changes, additions, removals };
}

/**
 * Compares two runs. Every change is listed, the gravest first, and that one gives the status.
 *
 * @example
 * diff(baseline, current, { ignorePaths: ["output", "tools[].args.now"] }).status;
 */
export function diff(
  baseline: unknown,
  current: unknown,
  { ignorePaths = [] }: { ignorePaths?: readonly string[] } = {},
): SnapshotDiff {
  const ignored = Ignored.parse(ignorePaths);
  const [was, now] = [readSnapshot(baseline, "The baseline"), readSnapshot(current, "The current run")];
  const inTools = ignored.at("tools");
  const { changes, additions, removals } = inTools.everywhere.isAll
    ? diffCalls([], [], inTools)
    : diffCalls(was.tools, now.tools, inTools);
  const fields = (["error", "input", "model", "output"] as const).flatMap((path): Change[] => {
    const status = path === "error" && now.error ? "REGRESSION" : "OUTPUT_DRIFT";
    return isEqual(decoded(was[path]), decoded(now[path]), ignored.at(path))
      ? []
      : [{ path, status, from: was[path], to: now[path] }];
  });
  const all = [...fields, ...changes].sort((a, b) => STATUSES.indexOf(a.status) - STATUSES.indexOf(b.status));
  return { same: all.length === 0, status: all[0]?.status ?? "PASSED", changes: all, additions, removals };
}

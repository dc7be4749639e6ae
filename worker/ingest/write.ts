// The one write path. Whatever a record came from, it is stored here.
import { ServiceError } from "../errors.ts";
import { commitChanges, type TraceChange } from "../store/commit.ts";
import { type Placement, placeTraces } from "../store/placement.ts";
import { type TraceLookup, openTraces } from "../store/trace-state.ts";
import { WriteRace } from "../store/storage-errors.ts";
import type { ProjectDatabase, Store } from "../store/store.ts";
import { isHeldBase } from "./held-base.ts";
import { RebuildLimit } from "./rebuild-limit.ts";
import type { IncomingRecord } from "./incoming.ts";
import { CheckAllowance } from "./stored-step-check.ts";
import { TracePlan } from "./trace-plan.ts";

/** The records that were not stored, each with the reason. */
export type Refusals = Map<IncomingRecord, ServiceError>;

/** A post loses a race only to one that stored some of its records, so each try has less left to do. */
const MAX_TRIES = 12;

const erased = (): ServiceError =>
  new ServiceError("erased", "This trace was erased, and takes no more records. Use a new trace_id.");

function lookupFor(traceId: string, records: IncomingRecord[], { creation }: Placement): TraceLookup {
  const steps = records.filter((record) => record.kind === "step");
  const posted = new Set<string | null>();
  const baseHashes = new Set<string>();
  let wantsRecent = false;
  for (const { request } of steps) {
    if (request.form === "whole" || (request.form === "delta" && isHeldBase(request.base))) wantsRecent = true;
    else if (request.form === "delta" && !posted.has(request.base)) baseHashes.add(request.base);
    if (request.form !== "omitted") posted.add(request.sha256);
  }
  return {
    traceId,
    creation,
    stepIds: steps.map((step) => step.id),
    events: records.flatMap((record) => (record.kind === "step" ? [] : { kind: record.kind, id: record.id })),
    baseHashes: [...baseHashes],
    wantsRecent,
  };
}

/** One post as it is being stored. */
interface Post {
  store: Store;
  now: number;
  /** The records that are neither stored nor refused yet, by trace id. */
  remaining: Map<string, IncomingRecord[]>;
  refusals: Refusals;
}

type PlanLimits = ConstructorParameters<typeof TracePlan>[3];

/** Stores the records of the traces that were placed in one database, and takes those that are done out of `remaining`. */
async function writeToDatabase(
  post: Post,
  database: ProjectDatabase,
  placed: [string, Placement][],
  limits: PlanLimits,
): Promise<void> {
  const { store, now, remaining } = post;
  const recordsOf = (traceId: string): IncomingRecord[] => remaining.get(traceId) ?? [];
  const lookups = placed.map(([traceId, placement]) => lookupFor(traceId, recordsOf(traceId), placement));
  const states = await openTraces(store, database, lookups, now);
  const refusals: Refusals = new Map();
  const changes: TraceChange[] = [];

  for (const [traceId, state] of states) {
    if (state === "erased") {
      for (const record of recordsOf(traceId)) refusals.set(record, erased());
      continue;
    }
    const plan = new TracePlan(store, state, now, limits);
    for (const record of recordsOf(traceId)) {
      await plan.add(record).catch((error: unknown) => {
        // A fault of ours fails the post, so that the sender tries again.
        if (!(error instanceof ServiceError) || error.status >= 500) throw error;
        refusals.set(record, error);
      });
    }
    const change = plan.finish();
    if (change) changes.push(change);
  }

  // These were erased or expired meanwhile. The next try tells which: only an expired trace's id can be used again.
  const lostTheirTrace = await commitChanges(store, database, changes, now);
  for (const { trace } of lostTheirTrace) states.delete(trace.trace_id);
  for (const traceId of states.keys()) remaining.delete(traceId);
  for (const [record, error] of refusals) if (states.has(record.traceId)) post.refusals.set(record, error);
}

async function tryWrite(post: Post): Promise<void> {
  const { store, remaining } = post;
  // All are placed first, so that a post which meets a database that is down stores nothing.
  const placements = await placeTraces(store, [...remaining.keys()]);
  const limits = { rebuilding: new RebuildLimit(store), checking: new CheckAllowance(store) };
  for (const [database, placed] of Map.groupBy(placements, ([, placement]) => placement.database)) {
    await writeToDatabase(post, database, placed, limits).catch((error: unknown) => {
      if (!(error instanceof WriteRace)) throw error;
    });
  }
}

/** Stores records. When it returns, every one is in the store except those that it names. */
export async function writeRecords(store: Store, records: IncomingRecord[]): Promise<Refusals> {
  const remaining = Map.groupBy(records, (record) => record.traceId);
  const post: Post = { store, now: Date.now(), remaining, refusals: new Map() };
  for (let tries = 0; tries < MAX_TRIES && remaining.size > 0; tries++) await tryWrite(post);
  if (remaining.size === 0) return post.refusals;
  throw new ServiceError(
    "unavailable",
    "Other posts kept writing the same records, or databases are being added. Try again.",
  );
}

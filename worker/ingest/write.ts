// The one write path. Whatever a record came from, it is stored here.
import { ServiceError } from "../errors.ts";
import { commitChanges, type TraceChange } from "../store/commit.ts";
import { type TraceLookup, openTraces } from "../store/trace-state.ts";
import { WriteRace } from "../store/storage-errors.ts";
import type { Store } from "../store/store.ts";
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

function lookupFor(traceId: string, records: IncomingRecord[]): TraceLookup {
  const steps = records.filter((record) => record.kind === "step");
  const posted = new Set<string | null>();
  const baseHashes = new Set<string>();
  for (const { request } of steps) {
    if (request.form === "delta" && !posted.has(request.base)) baseHashes.add(request.base);
    if (request.form !== "omitted") posted.add(request.sha256);
  }
  return {
    traceId,
    stepIds: steps.map((step) => step.id),
    events: records.flatMap((record) => (record.kind === "step" ? [] : { kind: record.kind, id: record.id })),
    baseHashes: [...baseHashes],
    wantsRecent: steps.some((step) => step.request.form === "whole"),
  };
}

async function tryWrite(store: Store, byTrace: Map<string, IncomingRecord[]>, now: number): Promise<Refusals> {
  const lookups = [...byTrace].map(([traceId, records]) => lookupFor(traceId, records));
  const states = await openTraces(store, lookups, now);
  const refusals: Refusals = new Map();
  const changes: TraceChange[] = [];
  const limits = { rebuilding: new RebuildLimit(store), checking: new CheckAllowance(store) };

  for (const [traceId, records] of byTrace) {
    const state = states.get(traceId);
    if (!state) {
      for (const record of records) refusals.set(record, erased());
      continue;
    }
    const plan = new TracePlan(store, state, now, limits);
    for (const record of records) {
      await plan.add(record).catch((error: unknown) => {
        // A fault of ours fails the post, so that the sender tries again.
        if (!(error instanceof ServiceError) || error.status >= 500) throw error;
        refusals.set(record, error);
      });
    }
    const change = plan.finish();
    if (change) changes.push(change);
  }

  const lostTheirTrace = await commitChanges(store, changes, now);
  // The trace was erased or expired meanwhile. The next try tells which: only an expired trace's id can be used again.
  if (lostTheirTrace.length > 0) throw new WriteRace();
  return refusals;
}

/** Stores records. When it returns, every one is in the store except those that it names. */
export async function writeRecords(store: Store, records: IncomingRecord[]): Promise<Refusals> {
  if (records.length === 0) return new Map();
  const byTrace = Map.groupBy(records, (record) => record.traceId);
  const now = Date.now();
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    try {
      return await tryWrite(store, byTrace, now);
    } catch (error) {
      if (!(error instanceof WriteRace)) throw error;
    }
  }
  throw new ServiceError("unavailable", "Other posts kept writing the same records. Try again.");
}

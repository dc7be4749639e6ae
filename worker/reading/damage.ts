// Stored content that fails its checks. Analysis goes on past it and notes which packs those were, so that it can be
// done again if they are restored from a backup.
import { ServiceError } from "../errors.ts";
import { AFTER_LAST_STEP, type StoredAnalysis } from "../store/analysis.ts";
import { PackReader } from "../store/pack-reader.ts";
import type { Store } from "../store/store.ts";

/** Each query of a damaged trace tries this many of its damaged packs again, the earliest first. */
const MAX_PACKS_TRIED = 16;

export const isDamage = (error: unknown): boolean => error instanceof ServiceError && error.code === "integrity";

/** For `catch`: damaged content gives undefined, and any other failure stays one. */
export function skipDamage(error: unknown): undefined {
  if (!isDamage(error)) throw error;
  return undefined;
}

/** The packs that have failed their checks since this was last called. Undefined if there are none. */
export function takeDamagedPacks({ unreadable }: PackReader): number[] | undefined {
  const packs = [...unreadable];
  unreadable.clear();
  return packs.length > 0 ? packs : undefined;
}

/** The time of the first step whose analysis missed a pack that can be read now. Undefined if there is none. */
export async function firstRestoredTime(store: Store, analysis: StoredAnalysis): Promise<number | undefined> {
  const { trace, summaries, traceSummary } = analysis;
  const firstNeededAt = new Map<number, number>();
  // `flat` passes over the steps that were not loaded.
  for (const { at, damagedPacks = [] } of [summaries, { ...traceSummary, at: AFTER_LAST_STEP }].flat()) {
    for (const pack of damagedPacks) if (!firstNeededAt.has(pack)) firstNeededAt.set(pack, at);
  }
  const packs = new PackReader(store, trace);
  for (const [pack, time] of firstNeededAt.entries().take(MAX_PACKS_TRIED)) {
    const entry = await packs.read({ pack, at: 0 }).catch(skipDamage);
    if (entry) return time;
  }
  return undefined;
}

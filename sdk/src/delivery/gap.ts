/** The record that tells the service how many records were lost, and between which times they started. */
export interface Gap {
  id: string;
  started_at: number;
  ended_at: number;
  count: number;
  /** Why the latest of them was lost. */
  reason: string;
}

/** The gap with one more lost record. It has a new id, because the service may be storing the old one. */
export const widenGap = (gap: Gap | undefined, startedAt: number, reason: string): Gap => ({
  id: crypto.randomUUID(),
  started_at: Math.min(startedAt, gap?.started_at ?? startedAt),
  ended_at: Math.max(startedAt, gap?.ended_at ?? startedAt),
  count: (gap?.count ?? 0) + 1,
  reason,
});

/** What is left of `gap` once `delivered` is stored: the records that were lost while that was on its way. */
export const remainingGap = (gap: Gap, delivered: Gap): Gap | undefined =>
  gap.count > delivered.count ? { ...gap, count: gap.count - delivered.count } : undefined;

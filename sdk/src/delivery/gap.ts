/** The record that tells the service how many records were lost, and between which times they started. */
export interface Gap {
  id: string;
  started_at: number;
  ended_at: number;
  count: number;
  /** Why the latest of them was lost. */
  reason: string;
}

/** The gap with one more lost record. */
export const widenGap = (gap: Gap | undefined, startedAt: number, reason: string): Gap => ({
  id: crypto.randomUUID(),
  started_at: Math.min(startedAt, gap?.started_at ?? startedAt),
  ended_at: Math.max(startedAt, gap?.ended_at ?? startedAt),
  count: (gap?.count ?? 0) + 1,
  reason,
});

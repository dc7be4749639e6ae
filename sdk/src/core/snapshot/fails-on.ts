import { FAILING, InvalidSnapshot, type SnapshotDiff, STATUSES } from "./types.ts";

/** Whether any change, and not only the gravest, has one of the statuses. */
export function failsOn({ changes }: SnapshotDiff, failOn: readonly string[] = FAILING): boolean {
  const statuses = failOn.map((status) => status.trim().toUpperCase());
  const unknownStatus = statuses.find((status) => !(STATUSES as readonly string[]).includes(status));
  if (unknownStatus !== undefined)
    throw new InvalidSnapshot(`failOn has "${unknownStatus}". The statuses are ${STATUSES.join(", ")}.`);
  return changes.some(({ status }) => statuses.includes(status));
}

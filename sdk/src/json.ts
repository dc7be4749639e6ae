export const describeError = (error: unknown): string => {
  try {
    if (!(error instanceof Error)) return typeof error === "string" ? error : toJson(error);
    return `${error.name}: ${error.message}${error.cause instanceof Error ? ` (${error.cause.message})` : ""}`;
  } catch {
    return "[unreadable error]";
  }
};

/** A copy of `read()` in which whatever JSON cannot hold is a labelled placeholder. */
function salvage(read: () => unknown, ancestors: unknown[]): unknown {
  try {
    const given = read() as { toJSON?: () => unknown } | undefined;
    const value = typeof given?.toJSON === "function" ? given.toJSON() : given;
    if (typeof value === "bigint") return `[bigint ${value}]`;
    if (typeof value !== "object" || !value) return value;
    if (ancestors.includes(value)) return "[circular]";
    if (ancestors.length > 100) return "[too deep]";
    const child = (key: string | number): unknown =>
      salvage(() => (value as Record<string, unknown>)[key], [...ancestors, value]);
    return Array.isArray(value)
      ? Array.from(value.keys(), child)
      : Object.fromEntries(Object.keys(value).map((key) => [key, child(key)]));
  } catch {
    return "[unreadable]";
  }
}

/** `JSON.stringify` that never throws. */
export function toJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "null";
  } catch {
    return JSON.stringify(salvage(() => value, []));
  }
}

/** A copy that later changes to `value` cannot reach. */
export const snapshot = (value: unknown): unknown => (typeof value === "string" ? value : JSON.parse(toJson(value)));

// What `traces` and `tail` both say of a listed trace.
import { dim, paint } from "./layout.ts";
import type { Shown } from "./present.ts";

export function findingsCell(trace: Shown<"list_traces">["traces"][number], none = "no"): string {
  if (trace.analysis === "pending") return dim("pending");
  // A service of release 0.1.0 does not name the types.
  if (trace.has_anomalies) return paint("yellow", trace.findings?.join(",") ?? "yes");
  return trace.partly_checked ? `${none} ${dim("(partly checked)")}` : none;
}

/** Undefined if it has none, so that a list without feedback has no such column. */
export function feedbackCell({ feedback }: Shown<"list_traces">["traces"][number]): string | undefined {
  if (!feedback) return undefined;
  return feedback.negative > 0 ? paint("red", `${feedback.negative} negative`) : String(feedback.count);
}

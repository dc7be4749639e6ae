// Spans as records: model spans become steps, tool spans become tool calls, and the rest only lend their context.
import type { StepRecord } from "../../../../sdk/src/core/wire.ts";
import { plural } from "../../../text.ts";
import { isoTime } from "../../../time.ts";
import type { Item, Reading } from "../types.ts";
import { firstName } from "./attributes.ts";
import { Family, type Home } from "./family.ts";
import { longestText } from "./losses.ts";
import { metadataOf } from "./metadata.ts";
import { modelCallOf } from "./model-call.ts";
import type { Span } from "./spans.ts";
import { toolCallOf } from "./tool-call.ts";

/** What earlier posts stored, by OpenTelemetry trace id. */
export type Earlier = Map<string, Home & { parents: Set<string> }>;

const IMPORTED = { fidelity: "imported" } as const;
const MAX_WARNINGS = 5;

function timesOf({ start, end }: Span): Pick<StepRecord, "started_at" | "seq" | "ended_at"> {
  const iso = (time: number | undefined): string | undefined => (time ? isoTime(Math.floor(time / 1000)) : undefined);
  // The microseconds order spans that begin in one millisecond.
  return { started_at: iso(start), seq: start && start % 1000, ended_at: iso(end) };
}

/** One span for each call. Of a span and its wrappers that is the innermost, unless only a wrapper has the content. */
function modelCalls(spans: Span[], family: Family, longest: (span: Span) => number): Map<Span, Partial<StepRecord>> {
  const calls = new Map(spans.map((span) => [span, modelCallOf(span, longest(span))]));
  const inner = new Map<Span, Span[]>();
  for (const span of spans) {
    for (const wrapper of family.wrappers(span))
      inner
        .set(wrapper, inner.get(wrapper) ?? [])
        .get(wrapper)!
        .push(span);
  }
  const isWhole = (span: Span): boolean => calls.get(span)?.partial === undefined;
  const repeats = new Set(
    [...inner].flatMap(([wrapper, [only, ...more]]) =>
      only && more.length === 0 && isWhole(wrapper) && !isWhole(only) ? only : wrapper,
    ),
  );
  return new Map([...calls].filter(([span]) => !repeats.has(span)));
}

function warningsOf(items: Item[]): string[] {
  const reasons = items.flatMap((item) => {
    if (item.list === "steps") return item.record.partial ?? [];
    return (item.list === "tool_calls" && item.record.result_omitted?.reason) || [];
  });
  return [...Map.groupBy(reasons, (reason) => reason.replace(/\d[\d,]* (\w+?)s? of/, "$1s of"))]
    .slice(0, MAX_WARNINGS)
    .map(([reason, all]) => `Stored but not analysed: ${plural(all.length, "span")}. ${reason}`);
}

export function spansToRecords(spans: Span[], earlier: Earlier = new Map()): Reading {
  const reading: Reading = { items: [], rejected: [], warnings: [] };
  const ordered = spans.toSorted((a, b) => (a.start ?? 0) - (b.start ?? 0));
  const lengths = new Map(
    [...Map.groupBy(spans, (span) => span.resource)].map(([key, own]) => [key, longestText(own)]),
  );
  const longest = (span: Span): number => lengths.get(span.resource) ?? 0;

  for (const [otelId, members] of Map.groupBy(ordered, (span) => span.traceId)) {
    const home = earlier.get(otelId);
    const family = new Family(members, home);
    const models = members.filter((span) => family.kind(span) === "model" && !home?.parents.has(span.id));
    const calls = modelCalls(models, family, longest);
    for (const span of members) {
      const call = calls.get(span);
      if (!call && family.kind(span) !== "tool") continue;
      const origin = `span ${span.id || "with no id"}`;
      if (!span.id || !otelId) {
        const message = "traceId must be 32 hex digits, and spanId 16.";
        reading.rejected.push({ path: origin, code: "invalid_record", message });
        continue;
      }
      const { agent_name, parent_agent } = family.agents(span);
      const common = { trace_id: family.traceId(span), ...timesOf(span), agent_name, ...IMPORTED };
      if (!call) {
        const record = { ...common, id: span.id, ...toolCallOf(span) };
        reading.items.push({ origin, list: "tool_calls", record });
        continue;
      }
      const record: StepRecord = {
        ...common,
        // The parent's id leads, so that a wrapper that arrives later can find the step that stands for it.
        step_id: span.parentId ? `${span.parentId}-${span.id}` : span.id,
        parent_agent,
        agent_version:
          firstName(span.attributes, "gen_ai.agent.version") ?? firstName(span.resource, "service.version"),
        metadata: metadataOf(span, family.ancestors(span), common.trace_id),
        ...call,
      };
      reading.items.push({ origin, list: "steps", record });
    }
  }
  return { ...reading, warnings: warningsOf(reading.items) };
}

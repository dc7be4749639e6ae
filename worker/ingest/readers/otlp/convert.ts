// Spans as records: model spans become steps, tool spans become tool calls, and the rest only lend their context.
import type { StepRecord } from "../../../../sdk/src/core/wire.ts";
import { plural } from "../../../numbers.ts";
import { isoTime } from "../../../time.ts";
import type { Item, Reading } from "../types.ts";
import { firstName } from "./attributes.ts";
import { type StoredCalls, withoutDuplicates } from "./duplicates.ts";
import { SpanTree, type StoredOtelTrace } from "./span-tree.ts";
import { longestText } from "./losses.ts";
import { metadataOf } from "./metadata.ts";
import { modelCallOf } from "./model-call.ts";
import type { Span } from "./spans.ts";
import { toolCallOf } from "./tool-call.ts";

/** What earlier posts stored, by OpenTelemetry trace id. */
export type StoredOtelTraces = Map<string, StoredOtelTrace>;

type SpanRecords = Omit<Reading, "warnings">;

const IMPORTED = { fidelity: "imported" } as const;
const MAX_WARNINGS = 5;

function timesOf({ start, end }: Span): Pick<StepRecord, "started_at" | "seq" | "ended_at"> {
  const iso = (time: number | undefined): string | undefined => (time ? isoTime(Math.floor(time / 1000)) : undefined);
  // The microseconds order spans that begin in one millisecond.
  return { started_at: iso(start), seq: start && start % 1000, ended_at: iso(end) };
}

/** One span for each call. Of a span and its wrappers that is the innermost, unless only a wrapper has the content. */
function modelCalls(spans: Span[], tree: SpanTree, longest: (span: Span) => number): Map<Span, Partial<StepRecord>> {
  const calls = new Map(spans.map((span) => [span, modelCallOf(span, longest(span))]));
  const wrappedBy = new Map<Span, Span[]>();
  for (const span of spans) {
    for (const wrapper of tree.wrappers(span)) {
      const wrapped = wrappedBy.get(wrapper) ?? [];
      wrapped.push(span);
      wrappedBy.set(wrapper, wrapped);
    }
  }
  const isWhole = (span: Span): boolean => calls.get(span)?.partial === undefined;
  const repeats = new Set<Span>();
  for (const [wrapper, [inner, ...others]] of wrappedBy) {
    const onlyWrapperHasContent = inner !== undefined && others.length === 0 && isWhole(wrapper) && !isWhole(inner);
    repeats.add(onlyWrapperHasContent ? inner : wrapper);
  }
  return new Map([...calls].filter(([span]) => !repeats.has(span)));
}

function warningsOf(items: Item[]): string[] {
  const reasons = items.flatMap((item) => {
    if (item.list === "steps") return item.record.partial ?? [];
    return (item.list === "tool_calls" && item.record.result_omitted?.reason) || [];
  });
  // "Dropped 3 attributes of" and "dropped 1 attribute of" are one reason.
  const withoutCount = (reason: string): string => reason.replace(/\d[\d,]* (\w+?)s? of/, "$1s of");
  return [...Map.groupBy(reasons, withoutCount)]
    .slice(0, MAX_WARNINGS)
    .map(([reason, all]) => `Stored but not analysed: ${plural(all.length, "span")}. ${reason}`);
}

/** A call that two instrumentations recorded side by side still has two records. `finishReading` makes them one. */
export function spansToRecords(spans: Span[], earlier: StoredOtelTraces = new Map()): SpanRecords {
  const reading: SpanRecords = { items: [], rejected: [] };
  const ordered = spans.toSorted((a, b) => (a.start ?? 0) - (b.start ?? 0));
  // Spans that share a resource come from one sender, and so were under one length limit.
  const bySender = Map.groupBy(spans, (span) => span.resource);
  const lengths = new Map([...bySender].map(([resource, sent]) => [resource, longestText(sent)]));
  const longest = (span: Span): number => lengths.get(span.resource) ?? 0;

  for (const [otelId, members] of Map.groupBy(ordered, (span) => span.traceId)) {
    const stored = earlier.get(otelId);
    const tree = new SpanTree(members, stored);
    const models = members.filter((span) => tree.kind(span) === "model" && !stored?.parentSpanIds.has(span.id));
    const calls = modelCalls(models, tree, longest);
    for (const span of members) {
      const call = calls.get(span);
      if (!call && tree.kind(span) !== "tool") continue;
      const origin = `span ${span.id || "with no id"}`;
      if (!span.id || !otelId) {
        const message = "traceId must be 32 hex digits, and spanId 16.";
        reading.rejected.push({ path: origin, code: "invalid_record", message });
        continue;
      }
      const { agent_name, parent_agent } = tree.agents(span);
      const common = { trace_id: tree.traceId(span), ...timesOf(span), agent_name, ...IMPORTED };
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
        metadata: metadataOf(span, tree.ancestors(span), common.trace_id),
        ...call,
      };
      reading.items.push({ origin, list: "steps", record });
    }
  }
  return reading;
}

export function finishReading(records: SpanRecords, stored: StoredCalls = new Map()): Reading {
  const { items, warnings } = withoutDuplicates(records.items, stored);
  return { items, rejected: records.rejected, warnings: [...warningsOf(items), ...warnings] };
}

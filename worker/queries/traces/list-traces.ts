import * as z from "zod";
import { FINDING_TYPES } from "../../analysis/findings/catalogue.ts";
import { ServiceError } from "../../errors.ts";
import { asText } from "../../formats/json.ts";
import { analyseWaiting } from "../../jobs/analysis-backlog.ts";
import { tryAnalysis } from "../../jobs/update-analysis.ts";
import { LIMITS } from "../../limits.ts";
import { isAnalysed } from "../../reading/read-analysis.ts";
import { healthLabel, type Label, labelsOf, type TraceLabels } from "../../store/labels.ts";
import {
  labelsInUse,
  type ListedTrace,
  type ListFilter,
  type ListPosition,
  listTraces,
  relist,
  searchTraces,
} from "../../store/listing.ts";
import type { Store } from "../../store/store.ts";
import { agentHealthOf, type TraceRow } from "../../store/traces.ts";
import { clip, formatNumber } from "../../text.ts";
import { isoTime } from "../../time.ts";
import type { Forms } from "../paging/pager.ts";
import { flag, integer, jsonObject, pageArguments, text, time } from "../support/arguments.ts";
import { defineQuery } from "../support/define-query.ts";
import { LIST_START, Locator } from "../support/locate.ts";
import { amount, count, dollars, own, resultFields, resultHead, wordsSchema } from "../support/results.ts";
import { argument, field, phrase, tool, withNextStep } from "../../phrase.ts";

const MAX_LIMIT = 200;
const MAX_FILTER_KEYS = 10;
/** How many traces one call looks through for part of an id or value. */
const SEARCHED_TRACES = 2000;
const LISTED_AGENTS = 10;

export const traceFields = {
  trace_id: own,
  agent_name: own.nullable(),
  created_at: own,
  last_step_at: own.nullable(),
  step_count: count,
  total_tokens: amount,
  total_cost_usd: amount,
  has_anomalies: z.boolean().nullable(),
};

export function describeTrace(
  trace: TraceRow,
  labels: TraceLabels | undefined,
): z.output<z.ZodObject<typeof traceFields>> {
  return {
    trace_id: trace.trace_id,
    agent_name: labels?.agents[0]?.name ?? null,
    created_at: isoTime(trace.first_step_at ?? trace.received_at),
    last_step_at: trace.last_step_at === null ? null : isoTime(trace.last_step_at),
    step_count: trace.step_count,
    total_tokens: trace.total_tokens,
    total_cost_usd: dollars(trace.total_cost_usd),
    has_anomalies: trace.has_anomalies === null ? null : trace.has_anomalies === 1,
  };
}

export const metadataSchema = z.record(own, z.unknown());

const itemSchema = z.object({
  ...traceFields,
  analysis: z.literal("pending").optional(),
  findings: z.array(z.enum(FINDING_TYPES)).optional(),
  agents: z.array(own).optional(),
  metadata: metadataSchema,
  shortened: wordsSchema.optional(),
});
type Item = z.output<typeof itemSchema>;

function itemForms(trace: TraceRow, pending: boolean, labels: TraceLabels | undefined): Forms<Item> {
  const agents = labels?.agents.map((agent) => agent.name) ?? [];
  const metadata = [...(labels?.metadata ?? [])];
  const types = new Set(agentHealthOf(trace).flatMap(({ findings }) => findings));
  const head = { ...describeTrace(trace, labels), analysis: pending ? ("pending" as const) : undefined };
  const shortened = phrase`${tool("get_trace")} has all agents and metadata`;
  const isLong = agents.length > LISTED_AGENTS || metadata.length > LIMITS.metadataKeys;
  const listed = agents.length > 1 ? agents.slice(0, LISTED_AGENTS) : undefined;
  const brief = (): [string, string][] => metadata.slice(0, 10).map(([key, value]) => [key, clip(asText(value), 60)]);
  return [
    () => ({
      ...head,
      findings: types.size > 0 ? [...types] : undefined,
      agents: listed,
      metadata: Object.fromEntries(metadata),
      shortened: isLong ? shortened : undefined,
    }),
    () => ({ ...head, metadata: Object.fromEntries(brief()), shortened }),
    () => ({ ...head, metadata: {}, shortened }),
  ];
}

const input = z.object({
  query: text.optional().describe("A trace id or any metadata value, or part of one."),
  id_prefix: text.optional(),
  agent_name: text.optional().describe("Any agent in the trace."),
  metadata: jsonObject.optional().describe('Keys and values that must all match, as in {"customer":"c_81"}.'),
  tags: jsonObject.optional().describe("The same as metadata."),
  has_anomalies: flag.optional(),
  since: time(false).optional().describe("Earliest last activity: an ISO date or time, UTC by default."),
  until: time(true).optional().describe("Latest last activity, inclusive."),
  limit: integer(Number.MIN_SAFE_INTEGER).optional().describe("1 to 200. Default 20."),
  ...pageArguments,
});

function labelsFor(args: z.output<typeof input>): Label[] {
  const metadata = [...Object.entries(args.metadata ?? {}), ...Object.entries(args.tags ?? {})];
  if (metadata.length > MAX_FILTER_KEYS) {
    throw new ServiceError(
      "invalid_argument",
      phrase`${argument("metadata")} can have at most ${MAX_FILTER_KEYS} keys. Use fewer.`,
    );
  }
  const labels = metadata.map(([key, value]): Label => ({
    kind: "metadata",
    key: clip(key, LIMITS.idLength),
    value: clip(asText(value), LIMITS.metadataValueLength),
  }));
  if (args.has_anomalies) labels.push(healthLabel(true));
  if (args.agent_name !== undefined) labels.push({ kind: "agent", key: args.agent_name, value: "" });
  if (args.has_anomalies === false) labels.push(healthLabel(false));
  return labels;
}

interface Matches {
  found: ListedTrace[];
  /** Whether `query` is being matched in part, and where that search stopped. */
  partial?: boolean;
  next?: ListPosition;
}

/** Whole values come first, from the index. Only when there is none are traces searched for part of one. */
async function match(
  store: Store,
  filter: ListFilter,
  query: string | undefined,
  limit: number,
  mode: number | undefined,
): Promise<Matches> {
  if (query === undefined) return { found: await listTraces(store, filter, limit) };
  const labels: Label[] = [{ kind: "id", key: "", value: query }, ...filter.labels];
  const found = mode === 1 ? [] : await listTraces(store, { ...filter, labels }, limit);
  if (found.length > 0 || mode === 0) return { found };
  return { ...(await searchTraces(store, filter, query, SEARCHED_TRACES)), partial: true };
}

export const listTracesQuery = defineQuery({
  name: "list_traces",
  title: "List traces",
  description: [
    "Finds recorded agent runs, the most recently active first, with their size, cost and whether they have anomalies.",
    "Start here. All filters must match, and letter case does not count.",
    'Example: {"query":"c_81","has_anomalies":true}',
  ],
  route: "/traces",
  command: "traces",
  pagedLists: ["traces"],
  input,
  output: z.object({
    ...resultFields,
    traces: z.array(itemSchema),
    in_use: z.object({ agents: z.array(own), metadata_keys: z.array(own) }).optional(),
    next_cursor: own.nullable(),
  }),

  redacted: (args) => ((args.query ?? args.metadata ?? args.tags) === undefined ? args : undefined),

  async run(context, args) {
    const { store, budget } = context;
    const { query, id_prefix: idPrefix, since = 0, until } = args;
    if (until !== undefined && since > until)
      throw new ServiceError(
        "invalid_argument",
        phrase`${argument("since")} is after ${argument("until")}. Swap them.`,
      );
    const labels = labelsFor(args);
    const limit = Math.min(Math.max(args.limit ?? 20, 1), MAX_LIMIT);
    const pager = new Locator(context, args).pager("list_traces", labels, query, since, until, idPrefix);
    const isComplete = args.has_anomalies === undefined || (await analyseWaiting(store, budget));
    await relist(store);

    const [activeAt, id = 0, mode] = pager.start;
    const after: ListPosition =
      activeAt === undefined ? (until === undefined ? LIST_START : [until + 1, 0]) : [activeAt, id];
    const { found, partial, next } = await match(store, { labels, idPrefix, since, after }, query, limit + 1, mode);
    const isEmpty = found.length === 0 && activeAt === undefined;
    const head = resultHead({ pending: !isComplete }, [
      partial && found.length > 0 && "No id or value equals the query. These contain it.",
      next &&
        withNextStep(
          `Searched ${formatNumber(SEARCHED_TRACES)} traces for part of a value.`,
          phrase`${field("next_cursor")} searches on.`,
        ),
      isEmpty && withNextStep("No trace matches.", phrase`${field("in_use")} lists what the recent traces have.`),
    ]);
    if (next) pager.stopAt([...next, 1]);
    if (isEmpty) {
      const { agents, metadataKeys } = await labelsInUse(store, 200);
      const frames = [30, 8, 2].map((most) => ({
        ...head,
        traces: [],
        in_use: { agents: agents.slice(0, most), metadata_keys: metadataKeys.slice(0, most) },
      }));
      return { ...pager.frame(...frames), next_cursor: pager.cursor };
    }

    const frame = pager.frame({ ...head, traces: [] });
    const shown = found.slice(0, limit);
    const labelsByTrace = await labelsOf(store, shown, LIMITS.metadataKeys + 1);
    const traces: Item[] = [];
    for (const trace of shown) {
      const analysis = (await isAnalysed(store, trace))
        ? { trace, pending: false }
        : await tryAnalysis(store, trace, budget);
      const taken = pager.take(
        itemForms(analysis?.trace ?? trace, analysis?.pending ?? true, labelsByTrace.get(trace.id)),
      );
      if (!taken) break;
      traces.push(taken.item);
    }
    const last = found[traces.length - 1];
    if (last && traces.length < found.length) pager.stopAt([last.active_at, last.id, partial ? 1 : 0]);
    return { ...frame, traces, next_cursor: pager.cursor };
  },
});

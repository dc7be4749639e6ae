// What a span takes from the spans around it: its trace, its agent, and whether another already stands for its call.
import { firstName } from "./attributes.ts";
import { agentOf, type Kind, kindOf, sessionOf } from "./kinds.ts";
import type { Span } from "./spans.ts";

/** What earlier posts stored of an OpenTelemetry trace. */
export interface StoredOtelTrace {
  /** The trace that its steps went to. */
  traceId: string;
  /** When the first of them began, in milliseconds. */
  since: number;
  /** The spans that have a child stored as a step. Such a span wraps a call that is already recorded. */
  parentSpanIds: Set<string>;
}

/** Also ends a cycle of parents. */
const MAX_ANCESTORS = 100;

/** The spans of one OpenTelemetry trace that arrived together. */
export class SpanTree {
  readonly #byId: Map<string, Span>;
  readonly #kinds: Map<Span, Kind>;
  readonly #sessions = new Map<Span, string>();
  readonly #agents: Map<Span, string | undefined>;
  readonly #earlier: StoredOtelTrace | undefined;

  constructor(spans: Span[], earlier: StoredOtelTrace | undefined) {
    this.#byId = new Map(spans.filter((span) => span.id).map((span) => [span.id, span]));
    this.#kinds = new Map(spans.map((span) => [span, kindOf(span)]));
    this.#agents = new Map(spans.map((span) => [span, agentOf(span)]));
    for (const span of spans) {
      const session = sessionOf(span);
      if (session) this.#sessions.set(span, session);
    }
    this.#earlier = earlier;
  }

  kind(span: Span): Kind {
    return this.#kinds.get(span) ?? "other";
  }

  /** Nearest first. */
  ancestors(span: Span): Span[] {
    const found: Span[] = [];
    let parent = this.#byId.get(span.parentId);
    while (parent && parent !== span && found.length < MAX_ANCESTORS) {
      found.push(parent);
      parent = this.#byId.get(parent.parentId);
    }
    return found;
  }

  /** The model spans around `span` that record the same call. A tool or agent span between two makes them separate calls. */
  wrappers(span: Span): Span[] {
    const ancestors = this.ancestors(span);
    const border = ancestors.findIndex((each) => ["tool", "agent"].includes(this.kind(each)));
    return ancestors.slice(0, border < 0 ? undefined : border).filter((each) => this.kind(each) === "model");
  }

  /** The id of the trace that `span` goes to: its session's, or one that it inherits, or else its OpenTelemetry trace's. */
  traceId(span: Span): string {
    const session = this.#sessions.get(span);
    if (session !== undefined) return session;
    // A parent ends last, so its session may come after steps were stored without one. The run must not be split.
    if (this.#earlier?.traceId === span.traceId) return span.traceId;
    const inherited = this.ancestors(span).find((each) => this.#sessions.has(each));
    const [anySession] = this.#sessions.values();
    return (inherited && this.#sessions.get(inherited)) ?? anySession ?? this.#earlier?.traceId ?? span.traceId;
  }

  agents(span: Span): { agent_name?: string; parent_agent?: string } {
    // An agent's span also ends last. If its first steps were stored without its name, the rest must not get the name.
    const isNew = ({ start = 0 }: Span): boolean => !this.#earlier || Math.floor(start / 1000) > this.#earlier.since;
    const lineage = [span, ...this.ancestors(span).filter(isNew)];
    const [agent, parent] = new Set(lineage.flatMap((each) => this.#agents.get(each) ?? []));
    const service = firstName(span.resource, "service.name");
    return {
      agent_name: agent ?? span.defaultAgent ?? (service?.startsWith("unknown_service") ? undefined : service),
      parent_agent: parent,
    };
  }
}

// What a span takes from the spans around it: its trace, its agent, and whether another already stands for its call.
import { firstName } from "./attributes.ts";
import { agentOf, type Kind, kindOf, sessionOf } from "./kinds.ts";
import type { Span } from "./spans.ts";

/** Where earlier posts put the steps of an OpenTelemetry trace. */
export interface Home {
  traceId: string;
  /** When the first of them began, in milliseconds. */
  since: number;
}

/** Also ends a cycle of parents. */
const MAX_ANCESTORS = 100;

/** The spans of one OpenTelemetry trace that arrived together. */
export class Family {
  readonly #byId: Map<string, Span>;
  readonly #kinds: Map<Span, Kind>;
  readonly #sessions: Map<Span, string>;
  readonly #agents: Map<Span, string | undefined>;
  readonly #home: Home | undefined;

  constructor(spans: Span[], home: Home | undefined) {
    this.#byId = new Map(spans.filter((span) => span.id).map((span) => [span.id, span]));
    this.#kinds = new Map(spans.map((span) => [span, kindOf(span)]));
    this.#agents = new Map(spans.map((span) => [span, agentOf(span)]));
    this.#sessions = new Map(spans.flatMap((span) => [sessionOf(span)].flatMap((id) => (id ? [[span, id]] : []))));
    this.#home = home;
  }

  kind(span: Span): Kind {
    return this.#kinds.get(span) ?? "other";
  }

  /** Nearest first. */
  ancestors(span: Span): Span[] {
    const found: Span[] = [];
    for (let at = this.#byId.get(span.parentId); at && found.length < MAX_ANCESTORS; at = this.#byId.get(at.parentId)) {
      if (at === span) break;
      found.push(at);
    }
    return found;
  }

  /** The model spans around `span` that record the same call. Under a tool or an agent, a call is its own. */
  wrappers(span: Span): Span[] {
    const ancestors = this.ancestors(span);
    const border = ancestors.findIndex((each) => ["tool", "agent"].includes(this.kind(each)));
    return ancestors.slice(0, border < 0 ? undefined : border).filter((each) => this.kind(each) === "model");
  }

  traceId(span: Span): string {
    const own = this.#sessions.get(span);
    if (own !== undefined) return own;
    // A parent ends last, so its session may come after steps were stored without one. The run must not be split.
    if (this.#home?.traceId === span.traceId) return span.traceId;
    const inherited = this.ancestors(span).find((each) => this.#sessions.has(each));
    const [any] = this.#sessions.values();
    return (inherited && this.#sessions.get(inherited)) ?? any ?? this.#home?.traceId ?? span.traceId;
  }

  agents(span: Span): { agent_name?: string; parent_agent?: string } {
    // Likewise, an agent whose first steps were stored without its name must not get it half-way.
    const isNew = ({ start = 0 }: Span): boolean => !this.#home || Math.floor(start / 1000) > this.#home.since;
    const line = [span, ...this.ancestors(span).filter(isNew)];
    const [agent, parent] = new Set(line.flatMap((each) => this.#agents.get(each) ?? []));
    const service = firstName(span.resource, "service.name");
    return {
      agent_name: agent ?? (service?.startsWith("unknown_service") ? undefined : service),
      parent_agent: parent,
    };
  }
}

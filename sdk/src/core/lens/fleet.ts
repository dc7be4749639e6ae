// Several windows seen together.
import { demand, isWithin } from "./check.ts";
import { ConfigurationError, DuplicateIdError } from "./errors.ts";
import { Emitter } from "./events.ts";
import { ContextLens } from "./lens.ts";
import { mean } from "./lists.ts";
import type { LensSnapshot } from "./persistence.ts";
import { type Pattern, type QualityReport, SCORE_NAMES, SEVERITIES } from "./reports.ts";
import type { LensConfig } from "./state.ts";

const FORMAT = "ctxtrail-fleet-1";
const MEASURES = [...SCORE_NAMES, "composite", "utilization"] as const;

export interface FleetEvents {
  instanceDegraded: { label: string; pattern: Pattern };
  instanceRecovered: { label: string; pattern: string };
  instanceDisposed: { label: string };
  fleetDegraded: { degraded: number; assessed: number };
  fleetRecovered: { degraded: number; assessed: number };
}

interface Spread {
  mean: number;
  min: number;
  max: number;
  minInstance: string;
  maxInstance: string;
  stddev: number;
}

export interface FleetReport {
  instanceCount: number;
  assessedCount: number;
  failedInstances: number;
  cached: boolean;
  instances: {
    label: string;
    status: "ok" | "no-report" | "error";
    report: QualityReport | null;
    error: string | null;
  }[];
  aggregate: Record<(typeof MEASURES)[number], Spread | null>;
  /** The windows that have patterns, and then all that have scores. The worst comes first in each. */
  hotspots: { label: string; highestSeverity: Pattern["severity"]; patterns: string[]; composite: number | null }[];
  ranking: { label: string; rank: number; composite: number }[];
  capacityOverview: {
    totalCapacity: number;
    totalActiveTokens: number;
    fleetUtilization: number;
    overCapacityCount: number;
    highUtilizationCount: number;
  };
}

export interface FleetSnapshot {
  format: typeof FORMAT;
  degradationThreshold: number;
  isDegraded: boolean;
  instances: [label: string, LensSnapshot][];
}

type Assessed = { label: string; report: QualityReport }[];
type Measure = (typeof MEASURES)[number];

function valueOf(report: QualityReport, measure: Measure): number | null | undefined {
  if (measure === "utilization") return report.capacity.utilization;
  if (measure === "composite") return report.composite;
  return report.windowScores?.[measure];
}

function spreadOf(assessed: Assessed, measure: Measure): Spread | null {
  const known = assessed
    .flatMap(({ label, report }) => {
      const value = valueOf(report, measure);
      return value == null ? [] : { label, value };
    })
    .sort((a, b) => a.value - b.value);
  const low = known[0];
  const high = known.at(-1);
  if (!low || !high) return null;
  const middle = mean(known.map(({ value }) => value));
  const stddev = Math.sqrt(known.reduce((sum, { value }) => sum + (value - middle) ** 2, 0) / (known.length - 1 || 1));
  return { mean: middle, min: low.value, max: high.value, minInstance: low.label, maxInstance: high.label, stddev };
}

function compare(assessed: Assessed): Pick<FleetReport, "aggregate" | "hotspots" | "ranking" | "capacityOverview"> {
  const capacities = assessed.map(({ report }) => report.capacity);
  const totalCapacity = capacities.reduce((sum, each) => sum + each.capacity, 0);
  const totalActiveTokens = capacities.reduce((sum, each) => sum + each.totalActiveTokens, 0);
  const above = (share: number): number => capacities.filter(({ utilization }) => utilization > share).length;
  return {
    aggregate: Object.fromEntries(
      MEASURES.map((measure) => [measure, spreadOf(assessed, measure)]),
    ) as FleetReport["aggregate"],
    hotspots: assessed
      .flatMap(({ label, report }) => {
        const { highestSeverity, patterns } = report.patterns;
        if (!highestSeverity) return [];
        return { label, highestSeverity, patterns: patterns.map(({ name }) => name), composite: report.composite };
      })
      .sort(
        (a, b) =>
          SEVERITIES.indexOf(b.highestSeverity) - SEVERITIES.indexOf(a.highestSeverity) ||
          b.patterns.length - a.patterns.length ||
          (a.composite ?? 1) - (b.composite ?? 1),
      ),
    ranking: assessed
      .flatMap(({ label, report: { composite } }) => (composite === null ? [] : { label, composite }))
      .sort((a, b) => a.composite - b.composite)
      .map((each, at) => ({ ...each, rank: at + 1 })),
    capacityOverview: {
      totalCapacity,
      totalActiveTokens,
      fleetUtilization: totalActiveTokens / (totalCapacity || 1),
      overCapacityCount: above(1),
      highUtilizationCount: above(0.85),
    },
  };
}

/**
 * @example
 * const fleet = new LensFleet();
 * fleet.register("planner", lens);
 * const { ranking, hotspots } = fleet.assessFleet();
 */
export class LensFleet {
  readonly #members = new Map<string, { lens: ContextLens; stops: (() => void)[] }>();
  readonly #events = new Emitter<FleetEvents>();
  readonly #threshold: number;
  #isDegraded = false;

  /** The fleet is degraded when more than `degradationThreshold` of its windows have patterns. */
  constructor({ degradationThreshold = 0.5 } = {}) {
    demand(isWithin(degradationThreshold, 0, 1), "degradationThreshold must be from 0 to 1.", ConfigurationError);
    this.#threshold = degradationThreshold;
  }

  /** `configOf` gives each lens its providers and custom patterns again. */
  static fromSnapshot(
    snapshot: FleetSnapshot,
    configOf: (label: string) => Partial<LensConfig> = () => ({}),
  ): LensFleet {
    demand(
      snapshot?.format === FORMAT && Array.isArray(snapshot.instances),
      `This is not a fleet's snapshot: its format must be ${FORMAT}.`,
      ConfigurationError,
    );
    const fleet = new LensFleet(snapshot);
    fleet.#isDegraded = snapshot.isDegraded;
    for (const [label, each] of snapshot.instances)
      fleet.register(label, ContextLens.fromSnapshot(each, configOf(label)));
    return fleet;
  }

  register(label: string, lens: ContextLens): void {
    demand(typeof label === "string" && label !== "", "A label must be a string that is not empty.");
    if (this.#members.has(label)) throw new DuplicateIdError(`The label ${label} is in use.`, { id: label });
    const stops = [
      lens.on("patternActivated", ({ pattern }) => this.#events.emit("instanceDegraded", { label, pattern })),
      lens.on("patternResolved", ({ name }) => this.#events.emit("instanceRecovered", { label, pattern: name })),
      lens.on("stateDisposed", () => {
        const wasRegistered = this.unregister(label);
        if (wasRegistered) this.#events.emit("instanceDisposed", { label });
      }),
    ];
    this.#members.set(label, { lens, stops });
  }

  /** Returns whether the label was in use. */
  unregister(label: string): boolean {
    for (const stop of this.#members.get(label)?.stops ?? []) stop();
    return this.#members.delete(label);
  }

  get(label: string): ContextLens | undefined {
    return this.#members.get(label)?.lens;
  }

  on<Name extends keyof FleetEvents>(name: Name, handler: (event: FleetEvents[Name]) => unknown): () => void {
    return this.#events.on(name, handler);
  }

  /** With `cached`, each window's last report stands in for a new one. */
  assessFleet({ cached = false } = {}): FleetReport {
    const instances = [...this.#members].map(([label, { lens }]): FleetReport["instances"][number] => {
      try {
        const report = cached ? lens.latestReport : lens.assess();
        return { label, status: report ? "ok" : "no-report", report, error: null };
      } catch (error) {
        return { label, status: "error", report: null, error: String(error) };
      }
    });
    const assessed = instances.flatMap(({ label, report }): Assessed => (report ? [{ label, report }] : []));
    const compared = compare(assessed);
    const counts = { degraded: compared.hotspots.length, assessed: assessed.length };
    const isDegraded = counts.degraded > this.#threshold * counts.assessed;
    if (isDegraded !== this.#isDegraded) {
      this.#isDegraded = isDegraded;
      this.#events.emit(isDegraded ? "fleetDegraded" : "fleetRecovered", counts);
    }
    const failedInstances = instances.filter(({ status }) => status === "error").length;
    return {
      instanceCount: instances.length,
      assessedCount: assessed.length,
      failedInstances,
      cached,
      instances,
      ...compared,
    };
  }

  snapshot(): FleetSnapshot {
    const instances = [...this.#members].map(([label, { lens }]): [string, LensSnapshot] => [label, lens.snapshot()]);
    return { format: FORMAT, degradationThreshold: this.#threshold, isDegraded: this.#isDegraded, instances };
  }
}

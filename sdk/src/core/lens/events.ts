import type { Pattern, QualityReport, TRANSITIONS } from "./reports.ts";
import type { Group, Segment, Task } from "./types.ts";

export interface LensEvents {
  segmentAdded: { segment: Segment };
  segmentUpdated: { segment: Segment };
  segmentReplaced: { segment: Segment };
  segmentCompacted: { segment: Segment; tokensSaved: number };
  segmentSplit: { segment: Segment; children: Segment[] };
  segmentEvicted: { segment: Segment; cost: number };
  segmentRestored: { segment: Segment; fidelity: number };
  groupCreated: { group: Group };
  groupDissolved: { group: Group };
  taskChanged: { task: Task; transition: (typeof TRANSITIONS)[number] };
  taskCleared: object;
  patternActivated: { pattern: Pattern };
  patternResolved: { name: string };
  stateSnapshotted: object;
  stateRestored: object;
  stateDisposed: object;
  tokenizerChanged: { name: string };
  embeddingProviderChanged: { name: string | null };
  capacityChanged: { capacity: number };
  baselineCaptured: { baseline: NonNullable<QualityReport["baseline"]> };
  lateSeeding: object;
  customPatternRegistered: { name: string };
  reportGenerated: { report: QualityReport; durationMs: number };
  cachesCleared: object;
  pinnedCeilingWarning: { pinnedTokens: number; ceiling: number };
  budgetViolation: { operation: string; durationMs: number; budgetMs: number };
}

export type Handlers<Events> = { [Name in keyof Events]?: (event: Events[Name]) => unknown };

/** Calls handlers at once and in order. What one throws goes to `onError`, and stops nothing. */
export class Emitter<Events> {
  readonly #handlers = new Map<keyof Events, Set<(event: never) => unknown>>();
  readonly #onError: (error: unknown, name: keyof Events) => void;

  constructor(onError: (error: unknown, name: keyof Events) => void = () => {}) {
    this.#onError = onError;
  }

  on<Name extends keyof Events>(name: Name, handler: (event: Events[Name]) => unknown): () => void {
    const handlers = this.#handlers.get(name) ?? new Set();
    // Each call gets a new wrapper, so that a handler that is added twice can be removed once.
    const wrapper = (event: Events[Name]): unknown => handler(event);
    handlers.add(wrapper);
    this.#handlers.set(name, handlers);
    return () => {
      handlers.delete(wrapper);
    };
  }

  /** Returns what the handlers threw. */
  emit<Name extends keyof Events>(name: Name, event: Events[Name]): unknown[] {
    const thrown: unknown[] = [];
    for (const handler of Array.from(this.#handlers.get(name) ?? [])) {
      try {
        const result = handler(event as never);
        if (result instanceof Promise) result.catch((error: unknown) => this.#onError(error, name));
      } catch (error) {
        thrown.push(error);
        this.#onError(error, name);
      }
    }
    return thrown;
  }

  clear(): void {
    this.#handlers.clear();
  }
}

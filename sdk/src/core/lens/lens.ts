import { makeReport } from "./assess.ts";
import { demand, isCount, isWithin } from "./check.ts";
import { addLoss } from "./continuity.ts";
import { DisposalError, DisposedError } from "./errors.ts";
import type { LensEvents } from "./events.ts";
import { evict, restore } from "./eviction.ts";
import { checkSnapshot, type LensSnapshot, load, recount, snapshotOf } from "./persistence.ts";
import { makePlan, type PlanOptions } from "./plan.ts";
import {
  type Capacity,
  type DiagnosticSnapshot,
  type EvictionPlan,
  PATTERN_NAMES,
  type QualityReport,
  SCHEMA_VERSION,
  STRATEGIES,
} from "./reports.ts";
import {
  add,
  compact,
  copyOf,
  createGroup,
  dissolveGroup,
  type Duplicate,
  type NewSegment,
  seed,
  type SegmentChanges,
  split,
  update,
} from "./segments.ts";
import { checkProvider, type LensConfig, State } from "./state.ts";
import { changeTask, readTask, taskStateOf } from "./task.ts";
import type { CustomPattern, EmbeddingProvider, Group, Segment, SegmentOptions, Task, Tokenizer } from "./types.ts";

/** How long an operation should take, without the time spent in the caller's providers. */
const TIME_BUDGETS_MS: Record<string, number> = { assess: 50, planEviction: 100, seed: 50 };
const DEFAULT_TIME_BUDGET_MS = 5;
/** In a window of more segments than this, the time budgets grow in proportion. */
const BUDGETED_SEGMENTS = 500;

/**
 * Measures a context window, and advises. Only its caller changes the window.
 *
 * @example
 * const lens = new ContextLens({ capacity: 128_000 });
 * lens.setTask(request);
 * lens.add(request, { role: "user", protection: "seed" });
 * const { composite, patterns } = lens.assess();
 */
export class ContextLens {
  #live: State | undefined;

  constructor(config: LensConfig) {
    this.#live = new State(config);
    for (const pattern of config.customPatterns ?? []) this.registerPattern(pattern);
  }

  /** Custom patterns take up their state by name. A tokenizer of another name counts everything again. */
  static fromSnapshot(snapshot: LensSnapshot, config: Partial<LensConfig> = {}): ContextLens {
    checkSnapshot(snapshot);
    const { settings } = snapshot.memory;
    const lens = new ContextLens({ ...settings, ...config, capacity: config.capacity ?? settings.capacity });
    load(lens.#state, snapshot);
    lens.#state.emit("stateRestored", {});
    return lens;
  }

  /** Adds the window's foundations, with the protection `seed` unless they name another. */
  seed(segments: NewSegment[]): Segment[] {
    return this.#timed("seed", (state) => seed(state, segments));
  }

  /** Content without an id is not added again while its first copy, also without one, is in the window. */
  add(content: string, options: SegmentOptions & { id: string }): Segment;
  add(content: string, options?: SegmentOptions): Segment | Duplicate;
  add(content: string, options: SegmentOptions = {}): Segment | Duplicate {
    return this.#timed("add", (state) => add(state, { ...options, content }));
  }

  update(id: string, changes: SegmentChanges): Segment {
    return this.#timed("update", (state) => update(state, id, changes, "segmentUpdated"));
  }

  replace(id: string, content: string, changes: Omit<SegmentChanges, "content"> = {}): Segment {
    return this.#timed("replace", (state) => update(state, id, { ...changes, content }, "segmentReplaced"));
  }

  compact(id: string, summary: string): Segment {
    return this.#timed("compact", (state) => compact(state, id, summary));
  }

  split(id: string, parts: string[] | ((content: string) => string[])): Segment[] {
    return this.#timed("split", (state) => split(state, id, parts));
  }

  /** Takes a segment or a group, and gives all that went with it. */
  evict(id: string): Segment[] {
    return this.#timed("evict", (state) => evict(state, id));
  }

  restore(id: string, content?: string | Record<string, string>): Segment[] {
    return this.#timed("restore", (state) => restore(state, id, content));
  }

  /** Counts content that was lost outside the lens. `cost` is the share of the window's worth, from 0 to 1. */
  recordLoss(cost: number, { recent = true } = {}): void {
    demand(isWithin(cost, 0, 1), "cost must be from 0 to 1.");
    const { ledger } = this.#state.memory;
    const before = ledger.recent;
    addLoss(ledger, "recorded", { segmentId: null, cost }, false);
    if (!recent) ledger.recent = before;
  }

  createGroup(id: string, memberIds: string[], options: Pick<SegmentOptions, "protection" | "importance"> = {}): Group {
    return this.#timed("createGroup", (state) => createGroup(state, id, memberIds, options));
  }

  dissolveGroup(id: string): void {
    dissolveGroup(this.#state, id);
  }

  getSegment(id: string): Segment | undefined {
    const entry = this.#state.window.find(id);
    return entry && copyOf(entry);
  }

  /** In the window's order. */
  listSegments(state: Segment["state"] = "active"): Segment[] {
    return this.#state.window.entries.filter(({ segment }) => segment.state === state).map(copyOf);
  }

  listGroups(): Group[] {
    return structuredClone([...this.#state.window.groups.values()]);
  }

  getCapacity(): Capacity {
    return this.#state.window.capacity(this.#state.memory.settings.capacity);
  }

  setCapacity(capacity: number): void {
    demand(isCount(capacity, 1), "capacity must be a whole number of tokens, 1 or more.");
    this.#state.memory.settings.capacity = capacity;
    this.#state.emit("capacityChanged", { capacity });
    this.#state.watchCeiling();
  }

  setTask(given: Task | string): LensEvents["taskChanged"]["transition"] {
    const state = this.#state;
    const task = readTask(given);
    const transition = changeTask(state.memory.task, task);
    if (transition === "same") return transition;
    state.readTask();
    state.emit("taskChanged", { task: structuredClone(task), transition });
    return transition;
  }

  getTask(): Task | null {
    return structuredClone(this.#state.memory.task.current);
  }

  clearTask(): void {
    const state = this.#state;
    if (!state.task) return;
    changeTask(state.memory.task, null);
    state.readTask();
    state.emit("taskCleared", {});
  }

  assess(): QualityReport {
    return this.#timed("assess", makeReport);
  }

  /** The last report, without making another. */
  get latestReport(): QualityReport | null {
    return this.#state.diagnostics.journal.latestReport;
  }

  planEviction(options: PlanOptions = {}): EvictionPlan {
    return this.#timed("planEviction", (state) => makePlan(state, options));
  }

  registerPattern(pattern: CustomPattern): void {
    const { custom } = this.#state;
    const { name, strategyHint = "default" } = pattern;
    const taken: string[] = [...PATTERN_NAMES, ...custom.map((each) => each.name)];
    demand(
      typeof name === "string" && /^[a-z]/i.test(name) && !taken.includes(name),
      "A pattern needs a name of its own, starting with a letter.",
    );
    const methods = ["detect", "severity", "explanation", "remediation"] as const;
    demand(
      methods.every((method) => typeof pattern[method] === "function"),
      `The pattern ${name} needs the functions ${methods.join(", ")}.`,
    );
    demand(STRATEGIES.includes(strategyHint), `strategyHint must be one of ${STRATEGIES.join(", ")}.`);
    custom.push(pattern);
    this.#state.emit("customPatternRegistered", { name });
  }

  setTokenizer(tokenizer: Tokenizer): void {
    checkProvider(tokenizer ?? {}, "count");
    recount(this.#state, tokenizer);
    this.#state.emit("tokenizerChanged", { name: tokenizer.name });
    this.#state.watchCeiling();
  }

  setEmbeddingProvider(provider: EmbeddingProvider | null): void {
    checkProvider(provider, "embed");
    const state = this.#state;
    state.providers.embedder = provider ?? undefined;
    state.providers.forget();
    state.readAll();
    state.emit("embeddingProviderChanged", { name: provider?.name ?? null });
  }

  /** Waits for the embeddings that have been asked for. Until they come, terms are compared. */
  async ready(): Promise<void> {
    await Promise.all(this.#state.providers.pending);
  }

  clearCaches(): void {
    this.#state.providers.forget();
    this.#state.repeats.clear();
    this.#state.emit("cachesCleared", {});
  }

  getDiagnostics(): DiagnosticSnapshot {
    const { diagnostics, providers, window, memory } = this.#state;
    const { latestReport, patternSummary, timeline, warnings } = diagnostics.journal;
    const active = window.active.length;
    return structuredClone({
      schemaVersion: SCHEMA_VERSION,
      timestamp: Date.now(),
      latestReport,
      reportHistory: diagnostics.history,
      patternSummary,
      timeline,
      performance: [...diagnostics.timings.values()],
      providers: {
        tokenizer: providers.tokenizer.name,
        embedder: providers.embedder?.name ?? null,
        pendingEmbeddings: providers.pending.size,
      },
      counts: { active, evicted: window.entries.length - active, groups: window.groups.size },
      taskState: { current: taskStateOf(memory.task), history: memory.task.history },
      continuityLedger: memory.ledger.events,
      warnings,
    });
  }

  snapshot({ includeContent = true } = {}): LensSnapshot {
    const snapshot = snapshotOf(this.#state, includeContent);
    this.#state.emit("stateSnapshotted", {});
    return snapshot;
  }

  /** Gives the function that removes the handler. */
  on<Name extends keyof LensEvents>(name: Name, handler: (event: LensEvents[Name]) => unknown): () => void {
    return this.#state.events.on(name, handler);
  }

  /** Lets go of everything. If a handler of `stateDisposed` throws, that is thrown once the lens is disposed. */
  dispose(): void {
    const state = this.#live;
    this.#live = undefined;
    const errors = state?.emit("stateDisposed", {}) ?? [];
    state?.events.clear();
    if (errors.length > 0)
      throw new DisposalError("The lens is disposed, but a handler threw.", { errors, cause: errors[0] });
  }

  get #state(): State {
    if (this.#live) return this.#live;
    throw new DisposedError("This lens is disposed.");
  }

  #timed<Result>(operation: string, work: (state: State) => Result): Result {
    const state = this.#state;
    const clock = (): number => performance.now() - state.providers.spentMs;
    const start = clock();
    const result = work(state);
    const durationMs = Math.max(0, clock() - start);
    const scale = Math.max(1, state.window.entries.length / BUDGETED_SEGMENTS);
    const budgetMs = (TIME_BUDGETS_MS[operation] ?? DEFAULT_TIME_BUDGET_MS) * scale;
    state.diagnostics.time(operation, durationMs, durationMs > budgetMs);
    if (durationMs > budgetMs) state.emit("budgetViolation", { operation, durationMs, budgetMs });
    return result;
  }
}

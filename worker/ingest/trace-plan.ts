// Works out what a post's records add to one trace, given what it already holds.
import { boundedMetadata } from "../analysis/facts/step-metadata.ts";
import { ServiceError } from "../errors.ts";
import { present } from "../formats/json.ts";
import { LIMITS } from "../limits.ts";
import type { TraceChange } from "../store/commit.ts";
import type { RequestHeader } from "../store/entries.ts";
import type { TraceState } from "../store/trace-state.ts";
import { EVERY_TRACE, type Label, namedLabel, termOf } from "../store/labels.ts";
import { PackWriter } from "../store/pack-writer.ts";
import { isEarlier, type StepOrder, type StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import { formatNumber } from "../numbers.ts";
import { quote } from "../text.ts";
import { ChunkIndex } from "./chunk-index.ts";
import type { RebuildLimit } from "./rebuild-limit.ts";
import type { IncomingEvent, IncomingRecord, IncomingStep, WholeRequest } from "./incoming.ts";
import { RequestEncoder, whole } from "./request-encoder.ts";
import { type CheckAllowance, StoredStepCheck } from "./stored-step-check.ts";

function labelsOf({ agent, header }: IncomingStep): Label[] {
  const labels = boundedMetadata(header.metadata).map(([key, value]): Label => ({ kind: "metadata", key, value }));
  if (header.agent_version !== undefined) labels.push(namedLabel("version", header.agent_version));
  if (agent === undefined) return labels;
  return [
    { kind: "agent", key: agent, value: { version: header.agent_version, parent: header.parent_agent } },
    ...labels,
  ];
}

/** They are shared by all the traces of a post. */
interface PostLimits {
  rebuilding: RebuildLimit;
  checking: CheckAllowance;
}

export class TracePlan {
  readonly #now: number;
  readonly #chunks: ChunkIndex;
  readonly #rebuilding: RebuildLimit;
  readonly #encoder: RequestEncoder;
  readonly #packs = new PackWriter();
  readonly #steps: Map<string, StepRow>;
  readonly #check: StoredStepCheck;
  /** The headers of the requests that this post writes, by step id. They cannot be read back until it commits. */
  readonly #writtenHeaders = new Map<string, RequestHeader>();
  /** The new steps of this post that came as deltas. Nothing has checked them against their hashes. */
  readonly #uncheckedDeltas = new Set<string>();
  /** The steps whose request this post replaces. */
  readonly #mended = new Set<string>();
  readonly #events: Set<string>;
  readonly #labels = new Map<string, Label & { from: StepOrder }>();
  /** For each metadata key, its values by their terms. */
  readonly #values = new Map<string, Map<string, Label>>();
  readonly #change: TraceChange;

  constructor(store: Store, state: TraceState, now: number, limits: PostLimits) {
    this.#now = now;
    this.#chunks = new ChunkIndex(state.chunkIndex);
    this.#rebuilding = limits.rebuilding;
    this.#encoder = new RequestEncoder(store, state, this.#chunks, limits.rebuilding);
    this.#check = new StoredStepCheck(store, state.trace, state.steps, limits.checking);
    this.#steps = new Map(state.steps.map((step) => [step.step_id, step]));
    this.#events = new Set(state.events.map(({ kind, id }) => `${kind} ${id}`));
    this.#change = {
      trace: state.trace,
      packs: [],
      steps: [],
      mendedRequests: [],
      completions: [],
      events: [],
      labels: [],
      values: [],
      changedFrom: Infinity,
    };
  }

  /** Throws a ServiceError if the record is refused. A repeat of a soundly stored record is accepted and changes nothing. */
  async add(record: IncomingRecord): Promise<void> {
    if (record.kind !== "step") return this.#addEvent(record);
    const stored = this.#steps.get(record.id);
    return stored ? this.#repeatStep(stored, record) : this.#addStep(record);
  }

  /** Undefined if the records added nothing. */
  finish(): TraceChange | undefined {
    const change = this.#change;
    change.packs = this.#packs.seal();
    change.chunkIndex = this.#chunks.changedText;
    const isNewTrace = change.trace.revision === 0;
    const fixedLabels: Label[] = [EVERY_TRACE, { kind: "id", key: "", value: change.trace.trace_id }];
    change.labels = [...(isNewTrace ? fixedLabels : []), ...this.#labels.values()];
    // The only value that a new trace has for a key is its first.
    const mayBeLater = [...this.#values.values()].filter((values) => !isNewTrace || values.size > 1);
    change.values = mayBeLater.flatMap((values) => [...values.values()]);
    return change.packs.length > 0 ? change : undefined;
  }

  async #addStep(step: IncomingStep): Promise<void> {
    const change = this.#change;
    const count = change.trace.step_count + change.steps.length;
    if (count >= LIMITS.traceSteps) throw this.#traceFull(LIMITS.traceSteps, "steps");

    const agent = step.agent ?? null;
    const resolved = this.#chunks.resolve(step.request, this.#rebuilding.countWork);
    const { encoded, ...chainColumns } = await this.#encoder.encode(resolved, agent);
    const request = this.#packs.add({ header: { ...step.header, ops: encoded.ops }, body: encoded.body });
    const response = step.response && this.#packs.add(step.response);
    const row: StepRow = {
      step_id: step.id,
      started_at: step.startedAt ?? this.#now,
      seq: step.seq ?? count,
      agent,
      sha256: step.request.sha256,
      size: step.request.size,
      ...chainColumns,
      request_pack: request.pack,
      request_at: request.at,
      response_pack: response?.pack ?? null,
      response_at: response?.at ?? null,
      complete: step.complete ? 1 : 0,
    };
    this.#encoder.add(row, encoded, resolved);
    this.#chunks.add(row.step_id, resolved);
    this.#steps.set(row.step_id, row);
    this.#writtenHeaders.set(row.step_id, step.header);
    if (step.request.form === "delta") this.#uncheckedDeltas.add(row.step_id);
    change.steps.push(row);
    this.#noteChange(row, step);
  }

  async #repeatStep(stored: StepRow, step: IncomingStep): Promise<void> {
    const { request } = step;
    const isSameRequest = stored.sha256 === request.sha256;
    if (request.form === "whole" && (await this.#isMendedBy(stored, request.sha256))) {
      await this.#mendRequest(stored, step, request);
    } else if (!isSameRequest) {
      throw new ServiceError(
        "conflict",
        `step_id ${quote(step.id)} is stored with another request. Give each attempt its own step_id.`,
      );
    } else if (request.form === "delta" && (await this.#staysDamaged(stored))) {
      // Nothing says that this delta is any better than what is stored.
      throw new ServiceError(
        "missing_base",
        `The stored request of step_id ${quote(step.id)} fails its checks. Send the whole request.`,
      );
    }
    await this.#repeatResponse(stored, step);
  }

  /** Whether a whole request with this hash is the step's own, and what is stored in its place is wrong or missing. */
  async #isMendedBy(stored: StepRow, hash: string): Promise<boolean> {
    const isWrittenNow = this.#writtenHeaders.has(stored.step_id);
    // A delta can have the right ops and a wrong hash.
    if (stored.sha256 !== hash) return !isWrittenNow && stored.depth !== null && this.#check.buildsTo(stored, hash);
    if (stored.depth === null) return this.#check.canRead;
    return isWrittenNow ? this.#uncheckedDeltas.has(stored.step_id) : this.#check.hasDamagedRequest(stored);
  }

  /** Whether the stored request is damaged, and no request that this post mends can be the cause. */
  async #staysDamaged(stored: StepRow): Promise<boolean> {
    if (stored.depth === null || this.#writtenHeaders.has(stored.step_id)) return false;
    if (!(await this.#check.hasDamagedRequest(stored))) return false;
    return !(await this.#check.isBuiltFrom(stored, this.#mended));
  }

  /** The request is stored whole, so that it depends on nothing else. Deltas name their base by its id, and follow. */
  async #mendRequest(stored: StepRow, step: IncomingStep, request: WholeRequest): Promise<void> {
    const earlier = this.#writtenHeaders.get(step.id) ?? (await this.#check.requestHeader(stored));
    // As with any repeat, what the first post said of the call stands.
    const header = { ...step.header, ...present(earlier), ops: undefined, omitted: undefined };
    // A post that had no body could not say how true to the wire this one is.
    if (stored.depth === null) header.fidelity = step.header.fidelity;
    const { encoded, ...chainColumns } = whole(request.bytes);
    const { pack, at } = this.#packs.add({ header, body: encoded.body });
    const { sha256, size } = request;
    const row = { ...stored, ...chainColumns, sha256, size, request_pack: pack, request_at: at };
    this.#encoder.add(row, encoded, request);
    // Requests that copy from this one now have other bytes than the index says.
    this.#chunks.clear();
    this.#chunks.add(step.id, request);
    this.#steps.set(step.id, row);
    this.#writtenHeaders.set(step.id, header);
    this.#uncheckedDeltas.delete(step.id);
    this.#mended.add(step.id);
    this.#change.mendedRequests.push({ ...row, addedBytes: stored.depth === null ? size : 0 });
    this.#noteChange(row, step);
    // A step that arrived late can be a delta on this one, so earlier steps may be mended with it.
    this.#change.changedFrom = 0;
  }

  async #repeatResponse(stored: StepRow, step: IncomingStep): Promise<void> {
    if (!step.response) return;
    const { completions, steps } = this.#change;
    // A response that is still incomplete replaces no other.
    const isBetter = !stored.complete && (stored.response_pack === null || step.complete);
    const isWrittenNow = [...completions, ...steps].some((each) => each.step_id === step.id);
    const replacesDamage =
      !isBetter && !isWrittenNow && step.complete && (await this.#check.hasDamagedResponse(stored));
    if (!isBetter && !replacesDamage) return;

    const ref = this.#packs.add(step.response);
    const complete = step.complete ? 1 : 0;
    this.#steps.set(step.id, { ...(this.#steps.get(step.id) ?? stored), response_pack: ref.pack, complete });
    this.#change.completions = [
      ...completions.filter((each) => each.step_id !== step.id),
      { ...ref, step_id: step.id, complete, replacesDamage },
    ];
    this.#noteChange(stored, step);
  }

  #noteChange(row: StepRow, step: IncomingStep): void {
    this.#change.changedFrom = Math.min(this.#change.changedFrom, row.started_at);
    for (const label of labelsOf(step)) {
      const name = `${label.kind} ${label.key}`;
      const other = this.#labels.get(name);
      if (!other || isEarlier(row, other.from)) this.#labels.set(name, { ...label, from: row });
      if (label.kind === "metadata") this.#noteValue({ ...label, kind: "value" });
    }
  }

  #noteValue(label: Label): void {
    const values = this.#values.get(label.key) ?? new Map<string, Label>();
    if (values.size <= LIMITS.laterMetadataValues) values.set(termOf(label), label);
    this.#values.set(label.key, values);
  }

  #addEvent(event: IncomingEvent): void {
    const { kind, id } = event;
    const change = this.#change;
    if (this.#events.has(`${kind} ${id}`)) return;
    const count = change.trace.event_count + change.events.length;
    if (count >= LIMITS.traceEvents) throw this.#traceFull(LIMITS.traceEvents, "tool calls, tags, gaps and feedback");

    this.#events.add(`${kind} ${id}`);
    const ref = this.#packs.add({ header: event.header, body: new Uint8Array() });
    change.events.push({
      kind,
      id,
      started_at: event.startedAt ?? null,
      seq: event.seq ?? count,
      name: event.name ?? null,
      call_id: event.callId ?? null,
      args: event.args ?? null,
      failed: event.failed ? 1 : 0,
      step_id: event.stepId ?? null,
      score: event.score ?? null,
      ...ref,
    });
    change.changedFrom = Math.min(change.changedFrom, event.affectsFrom);
  }

  #traceFull(limit: number, what: string): ServiceError {
    return new ServiceError(
      "trace_full",
      `The trace holds ${formatNumber(limit)} ${what}, which is the limit. Go on under a new trace_id.`,
    );
  }
}

import { LRUCache } from "lru-cache";
import { sha256 } from "../text.ts";
import { damaged } from "./compression.ts";
import type { Entry, RequestHeader, ResponseHeader } from "./entries.ts";
import { type ChainLink, type WorkMeter, rebuild } from "./delta-chain.ts";
import { PackReader } from "./pack-reader.ts";
import { chainRows, requestRef, responseRef, type StepRow } from "./steps.ts";
import type { Store } from "./store.ts";
import type { TraceRow } from "./traces.ts";

const CACHE_BYTES = 13 * 2 ** 20;

/** Reads the requests and responses of one trace. Steps read in order are each built from the one before. */
export class TraceContent {
  readonly packs: PackReader;
  readonly #store: Store;
  readonly #trace: TraceRow;
  readonly #rows = new Map<string, StepRow>();
  readonly #built = new LRUCache<string, Uint8Array>({
    max: 16,
    maxSize: CACHE_BYTES,
    sizeCalculation: (bytes) => bytes.length + 1,
  });

  constructor(store: Store, trace: TraceRow) {
    this.#store = store;
    this.#trace = trace;
    this.packs = new PackReader(store, trace);
  }

  async requestHeader(step: StepRow): Promise<RequestHeader> {
    return (await this.packs.read<RequestHeader>(requestRef(step))).header;
  }

  async response(step: StepRow): Promise<Entry<ResponseHeader> | undefined> {
    const ref = responseRef(step);
    return ref && this.packs.read<ResponseHeader>(ref);
  }

  /** The exact request, checked against its hash. Not for a step whose request was omitted. */
  async request(step: StepRow, meter?: WorkMeter): Promise<Uint8Array> {
    const cached = this.#built.get(step.step_id);
    if (cached) return cached;
    this.#store.memory.need("rebuiltRequest", step.size ?? 0);
    this.#store.memory.need("cachedRequests", this.#built.calculatedSize);
    // The chain is followed only as far as a request that is already built, which then stands in for its last link.
    const rows = await this.chain(step, (row) => this.#built.has(row.step_id));
    const builtBase = this.#built.get(rows.at(-1)?.step_id ?? "");
    const links = await this.links(builtBase ? rows.slice(0, -1) : rows);
    if (builtBase) links.push({ size: builtBase.length, load: () => ({ body: builtBase }) });
    const bytes = await rebuild(links, meter);
    if (sha256(bytes) !== step.sha256) throw damaged("The rebuilt request does not match its SHA-256");
    this.#built.set(step.step_id, bytes);
    return bytes;
  }

  /** `step` and its bases, down to a whole request or to the first that `isEnough` accepts. */
  async chain(step: StepRow, isEnough: (row: StepRow) => boolean): Promise<StepRow[]> {
    this.#rows.set(step.step_id, step);
    const rows = [step];
    let row = step;
    while (row.base !== null && !isEnough(row)) {
      const base = await this.row(row.base);
      if (!base || Number(base.depth) >= Number(row.depth)) throw damaged("The base of a stored request is missing");
      rows.push(base);
      row = base;
    }
    return rows;
  }

  /** Keeps steps that the caller has already read, so that `row` needs no query for them. */
  remember(steps: StepRow[]): void {
    for (const step of steps) this.#rows.set(step.step_id, step);
  }

  async row(stepId: string): Promise<StepRow | undefined> {
    if (!this.#rows.has(stepId)) {
      this.remember(await chainRows(this.#store, this.#trace, stepId));
    }
    return this.#rows.get(stepId);
  }

  async links(rows: StepRow[]): Promise<ChainLink[]> {
    await this.packs.prefetch(rows.map((row) => row.request_pack));
    return rows.map((row) => ({
      size: row.size ?? 0,
      load: async () => {
        const { header, body } = await this.packs.read<RequestHeader>(requestRef(row));
        return { ops: header.ops, body };
      },
    }));
  }
}

// Decides how each request of a trace is stored: on which base, and when a chain is cut short.
import { findPieces, type Piece, weigh } from "../../sdk/src/core/delta.ts";
import { ServiceError } from "../errors.ts";
import { TraceContent } from "../store/content.ts";
import type { TraceState } from "../store/trace-state.ts";
import { flatten, type EncodedRequest, type ChainLink, rebuild, encodeDelta } from "../store/delta-chain.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import { formatNumber } from "../numbers.ts";
import type { ChunkIndex } from "./chunk-index.ts";
import type { RebuildLimit } from "./rebuild-limit.ts";
import type { IncomingRequest } from "./incoming.ts";

/** How a request is stored: the columns of its row that describe its chain, and what goes in its entry. */
export type Encoding = Pick<StepRow, "base" | "depth" | "chain_bytes"> & { encoded: EncodedRequest };

/**
 * Every 64th delta is stored against the request 64 before it, and every 4,096th against the one 4,096 before.
 * A chain then has at most 129 links, and content is stored twice in a run of up to 4,096 steps.
 */
const STRIDE = 64;

/** A request is stored whole once rebuilding it would read this many times its size, plus the slack. */
const MAX_READ_FACTOR = 4;
const READ_SLACK = 65_536;

const MAX_BASES_TRIED = 3;
/** A delta must save this many bytes to be worth its base. */
const SMALLEST_DELTA_GAIN = 128;

/** Past this many storage calls in one post, whole bodies are stored without looking for a stored base. */
const BASE_SEARCH_CALLS = 500;

/** A base that takes more R2 reads than this is compared by its chunks. That reads nothing, and stores about 2 KB more. */
const MAX_OBJECT_READS = 8;

const maxReadFor = (size: number): number => MAX_READ_FACTOR * size + READ_SLACK;

/** An estimate, at 12 bytes of JSON for each op. */
const storedSizeOf = ({ ops = [], body }: EncodedRequest): number => body.length + 12 * ops.length;

export const whole = (body: Uint8Array): Encoding => ({
  base: null,
  depth: 0,
  chain_bytes: body.length,
  encoded: { body },
});

/** A body that was posted whole can do without a base that is damaged, or too costly to build. */
function ignoreUnusableBase(error: unknown): undefined {
  if (error instanceof ServiceError && ["integrity", "missing_base"].includes(error.code)) return undefined;
  throw error;
}

export class RequestEncoder {
  readonly #store: Store;
  readonly #limit: RebuildLimit;
  readonly #content: TraceContent;
  readonly #chunks: ChunkIndex;
  /** The steps that can be a base, newest first. */
  #bases: StepRow[];
  /** This post's steps, which are not in the store yet. */
  readonly #pending = new Map<string, { row: StepRow; encoded: EncodedRequest; bytes: Uint8Array | undefined }>();

  constructor(store: Store, { trace, steps }: TraceState, chunks: ChunkIndex, limit: RebuildLimit) {
    this.#chunks = chunks;
    this.#store = store;
    this.#limit = limit;
    this.#content = new TraceContent(store, trace);
    // A step may have been found in more than one way.
    const distinct = new Map(steps.map((step) => [step.step_id, step]));
    this.#bases = [...distinct.values()].filter((step) => step.depth !== null);
  }

  async encode(request: IncomingRequest, agent: string | null): Promise<Encoding> {
    if (request.form === "omitted") return { ...whole(new Uint8Array()), depth: null };
    if (request.form === "delta") return this.#encodeOnBase(this.#baseOf(request), request.pieces, request.size);
    const best = await this.#bestBase(request.bytes, agent);
    const asDelta = best && (await this.#encodeOnBase(best.base, best.pieces, request.size).catch(ignoreUnusableBase));
    return asDelta ?? whole(request.bytes);
  }

  /** Makes a step of this post available as a base for the next. */
  add(row: StepRow, encoded: EncodedRequest, request: IncomingRequest): void {
    if (row.depth === null) return;
    // A step whose request is mended is here already, with the chain that it had.
    this.#bases = [row, ...this.#bases.filter((step) => step.step_id !== row.step_id)];
    this.#pending.set(row.step_id, { row, encoded, bytes: request.form === "whole" ? request.bytes : undefined });
  }

  #baseOf({ base: hash, pieces }: Extract<IncomingRequest, { form: "delta" }>): StepRow {
    const base = this.#bases.find((step) => step.sha256 === hash);
    if (!base) {
      throw new ServiceError(
        "missing_base",
        "request_delta.base is no stored request of this trace. Send the whole request.",
      );
    }
    const size = base.size ?? 0;
    const outOfRange = pieces.findIndex((piece) => Array.isArray(piece) && piece[0] + piece[1] > size);
    if (outOfRange < 0) return base;
    throw new ServiceError(
      "invalid_delta",
      `request_delta.ops[${outOfRange}] copies past the end of its base, which has ${formatNumber(size)} bytes. Send the whole request.`,
    );
  }

  /** Tries the agent's newest step, then the recent steps nearest in size: a trace may interleave conversations. */
  async #bestBase(bytes: Uint8Array, agent: string | null): Promise<{ base: StepRow; pieces: Piece[] } | undefined> {
    const recent = this.#bases.slice(0, 32);
    const distance = (step: StepRow): number => Math.abs((step.size ?? 0) - bytes.length);
    const candidates = new Set([
      ...recent.filter((step) => step.agent === agent).slice(0, 1),
      ...recent.toSorted((a, b) => distance(a) - distance(b)),
    ]);

    let best: { base: StepRow; pieces: Piece[] } | undefined;
    let weightToBeat = bytes.length - SMALLEST_DELTA_GAIN;
    for (const base of [...candidates].slice(0, MAX_BASES_TRIED)) {
      const isGoodEnough = weightToBeat < Math.max(bytes.length / 4, SMALLEST_DELTA_GAIN);
      if (isGoodEnough) break;
      const isWorthReading = (base.size ?? 0) <= maxReadFor(bytes.length);
      const pieces = isWorthReading ? await this.#compare(base, bytes).catch(ignoreUnusableBase) : undefined;
      if (!pieces || weigh(pieces) >= weightToBeat) continue;
      best = { base, pieces };
      weightToBeat = weigh(pieces);
    }
    return best;
  }

  /** Describes `bytes` by a step's request. Undefined if that is no safe or affordable base. */
  async #compare(step: StepRow, bytes: Uint8Array): Promise<Piece[] | undefined> {
    const pending = this.#pending.get(step.step_id);
    // A pending delta has not been checked against its hash, so it is no safe base for a body that is known to be good.
    if (pending) return pending.bytes && findPieces(pending.bytes, bytes);
    const { d1, r2 } = this.#store.calls;
    if (d1 + r2 > BASE_SEARCH_CALLS) return undefined;

    const chain = await this.#content.chain(step, () => false);
    const objects = await this.#content.packs.countObjects(chain.map((row) => row.request_pack));
    if (objects > MAX_OBJECT_READS) return this.#chunks.findPieces(step.step_id, bytes);
    return findPieces(await this.#content.request(step, this.#limit.countWork), bytes);
  }

  async #encodeOnBase(base: StepRow, pieces: Piece[], size: number): Promise<Encoding> {
    const depth = (base.depth ?? 0) + 1;
    const delta = encodeDelta(pieces);
    const newest: ChainLink = { size, load: () => delta };
    const { countWork } = this.#limit;

    try {
      let storedBase = base;
      let encoded: EncodedRequest | undefined = delta;
      if (depth % STRIDE === 0) {
        this.#limit.check();
        const stride = depth % STRIDE ** 2 === 0 ? STRIDE ** 2 : STRIDE;
        const chain = await this.#chain(base, depth - stride);
        storedBase = chain.pop() ?? base;
        encoded = await flatten([newest, ...(await this.#links(chain))], countWork);
      }
      const chainBytes = encoded ? storedBase.chain_bytes + storedSizeOf(encoded) : Infinity;
      if (encoded && chainBytes <= maxReadFor(size)) {
        if (encoded !== delta) this.#limit.countExtraBytes(storedSizeOf(encoded) - storedSizeOf(delta));
        return { base: storedBase.step_id, depth, chain_bytes: chainBytes, encoded };
      }

      // The chain has become too costly to read, so this request is stored whole and starts a new one.
      this.#limit.countExtraBytes(size - storedSizeOf(delta));
      const bases = await this.#links(await this.#chain(base, 0));
      return whole(await rebuild([newest, ...bases], countWork));
    } catch (error) {
      if (!(error instanceof ServiceError && error.code === "integrity")) throw error;
      throw new ServiceError("missing_base", "request_delta.base cannot be read back. Send the whole request.");
    }
  }

  /** `step` and its bases, pending or stored, down to `depth`. */
  async #chain(step: StepRow, depth: number): Promise<StepRow[]> {
    const isEnough = (row: StepRow): boolean => (row.depth ?? 0) <= depth;
    if (!this.#pending.has(step.step_id)) return this.#content.chain(step, isEnough);
    const base = isEnough(step) ? undefined : await this.#row(step.base);
    return base ? [step, ...(await this.#chain(base, depth))] : [step];
  }

  async #row(stepId: string | null): Promise<StepRow | undefined> {
    if (stepId === null) return undefined;
    return this.#bases.find((step) => step.step_id === stepId) ?? this.#content.row(stepId);
  }

  /** Pending steps come first in a chain, since a stored step cannot have one as its base. */
  async #links(rows: StepRow[]): Promise<ChainLink[]> {
    const pending = rows.flatMap((row) => this.#pending.get(row.step_id) ?? []);
    return [
      ...pending.map(({ row, encoded }) => ({ size: row.size ?? 0, load: () => encoded })),
      ...(await this.#content.links(rows.slice(pending.length))),
    ];
  }
}

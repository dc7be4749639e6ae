// Decides how each request of a trace is stored: on which base, and when a chain is cut short.
import { findPieces, type Piece, weigh } from "../../sdk/src/core/delta.ts";
import { ServiceError } from "../errors.ts";
import { TraceContent } from "../store/content.ts";
import type { Intake } from "../store/intake.ts";
import { flatten, type Layer, type Link, rebuild, toLayer } from "../store/layers.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import { formatNumber } from "../text.ts";
import type { Allowance } from "./allowance.ts";
import type { IncomingRequest } from "./incoming.ts";

export type Placement = Pick<StepRow, "base" | "depth" | "chain_bytes"> & { layer: Layer };

/**
 * Every 64th delta is stored against the request 64 before it, and every 4,096th against the one 4,096 before.
 * A chain then has at most 129 links, and content is stored twice in a run of up to 4,096 steps.
 */
const STRIDE = 64;

/** A request is stored whole once rebuilding it would read this many times its size, plus the allowance. */
const MAX_READ_FACTOR = 4;
const READ_ALLOWANCE = 65_536;

const MAX_BASES_TRIED = 3;
const SMALLEST_DELTA_GAIN = 128;

/** Past this many storage calls in one post, whole bodies are stored without looking for a stored base. */
const BASE_SEARCH_CALLS = 500;

const weightOf = ({ ops = [], body }: Layer): number => body.length + 12 * ops.length;

const whole = (body: Uint8Array): Placement => ({ base: null, depth: 0, chain_bytes: body.length, layer: { body } });

/** A body that was posted whole can do without a base that is damaged, or too costly to build. */
function unlessUnbuilt(error: unknown): undefined {
  if (error instanceof ServiceError && ["integrity", "missing_base"].includes(error.code)) return undefined;
  throw error;
}

export class RequestEncoder {
  readonly #store: Store;
  readonly #allowance: Allowance;
  readonly #content: TraceContent;
  /** The steps that can be a base, newest first. */
  readonly #known: StepRow[];
  /** This post's steps, which are not in the store yet. */
  readonly #pending = new Map<string, { row: StepRow; layer: Layer; bytes: Uint8Array | undefined }>();

  constructor(store: Store, { trace, steps }: Intake, allowance: Allowance) {
    this.#store = store;
    this.#allowance = allowance;
    this.#content = new TraceContent(store, trace);
    this.#known = [...new Map(steps.map((step) => [step.step_id, step])).values()].filter(
      (step) => step.depth !== null,
    );
  }

  async place(request: IncomingRequest, agent: string | null): Promise<Placement> {
    if (request.form === "omitted") return { ...whole(new Uint8Array()), depth: null };
    if (request.form === "delta") return this.#onBase(this.#baseOf(request), request.pieces, request.size);
    const best = await this.#bestBase(request.bytes, agent);
    const placed = best && (await this.#onBase(best.base, best.pieces, request.size).catch(unlessUnbuilt));
    return placed ?? whole(request.bytes);
  }

  /** Makes a step of this post available as a base for the next. */
  add(row: StepRow, layer: Layer, request: IncomingRequest): void {
    if (row.depth === null) return;
    this.#known.unshift(row);
    this.#pending.set(row.step_id, { row, layer, bytes: request.form === "whole" ? request.bytes : undefined });
  }

  #baseOf({ base: hash, pieces }: Extract<IncomingRequest, { form: "delta" }>): StepRow {
    const base = this.#known.find((step) => step.sha256 === hash);
    if (!base) {
      throw new ServiceError(
        "missing_base",
        "request_delta.base is no stored request of this trace. Send the whole request.",
      );
    }
    const size = base.size ?? 0;
    const beyond = pieces.findIndex((piece) => Array.isArray(piece) && piece[0] + piece[1] > size);
    if (beyond < 0) return base;
    throw new ServiceError(
      "invalid_delta",
      `request_delta.ops[${beyond}] copies past the end of its base, which has ${formatNumber(size)} bytes. Send the whole request.`,
    );
  }

  /** Tries the agent's newest step, then the recent steps nearest in size: a trace may interleave conversations. */
  async #bestBase(bytes: Uint8Array, agent: string | null): Promise<{ base: StepRow; pieces: Piece[] } | undefined> {
    const recent = this.#known.slice(0, 32);
    const distance = (step: StepRow): number => Math.abs((step.size ?? 0) - bytes.length);
    const candidates = new Set([
      ...recent.filter((step) => step.agent === agent).slice(0, 1),
      ...recent.toSorted((a, b) => distance(a) - distance(b)),
    ]);

    let best: { base: StepRow; pieces: Piece[] } | undefined;
    let weight = bytes.length - SMALLEST_DELTA_GAIN;
    for (const base of [...candidates].slice(0, MAX_BASES_TRIED)) {
      if (weight < Math.max(bytes.length / 4, SMALLEST_DELTA_GAIN)) break;
      const baseBytes =
        (base.size ?? 0) <= MAX_READ_FACTOR * bytes.length + READ_ALLOWANCE && (await this.#bytesOf(base));
      const pieces = baseBytes ? findPieces(baseBytes, bytes) : [bytes];
      if (weigh(pieces) >= weight) continue;
      best = { base, pieces };
      weight = weigh(pieces);
    }
    return best;
  }

  async #bytesOf(step: StepRow): Promise<Uint8Array | undefined> {
    const pending = this.#pending.get(step.step_id);
    // A pending delta has not been checked against its hash, so it is no safe base for a body that is known to be good.
    if (pending) return pending.bytes;
    const { d1, r2 } = this.#store.calls;
    if (d1 + r2 > BASE_SEARCH_CALLS) return undefined;
    return this.#content.request(step, this.#allowance.spend).catch(unlessUnbuilt);
  }

  async #onBase(base: StepRow, pieces: Piece[], size: number): Promise<Placement> {
    const depth = (base.depth ?? 0) + 1;
    const delta = toLayer(pieces);
    const top: Link = { size, load: () => delta };
    const { spend } = this.#allowance;

    let [anchor, layer]: [StepRow, Layer | undefined] = [base, delta];
    try {
      if (depth % STRIDE === 0) {
        spend(0);
        const chain = await this.#chain(base, depth - (depth % STRIDE ** 2 === 0 ? STRIDE ** 2 : STRIDE));
        anchor = chain.pop() ?? base;
        layer = await flatten([top, ...(await this.#links(chain))], spend);
      }
      const chainBytes = layer ? anchor.chain_bytes + weightOf(layer) : Infinity;
      if (layer && chainBytes <= MAX_READ_FACTOR * size + READ_ALLOWANCE) {
        if (layer !== delta) this.#allowance.grow(weightOf(layer) - weightOf(delta));
        return { base: anchor.step_id, depth, chain_bytes: chainBytes, layer };
      }
      this.#allowance.grow(size - weightOf(delta));
      return whole(await rebuild([top, ...(await this.#links(await this.#chain(base, 0)))], spend));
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
    return this.#known.find((step) => step.step_id === stepId) ?? this.#content.row(stepId);
  }

  /** Pending steps come first in a chain, since a stored step cannot have one as its base. */
  async #links(rows: StepRow[]): Promise<Link[]> {
    const pending = rows.flatMap((row) => this.#pending.get(row.step_id) ?? []);
    return [
      ...pending.map(({ row, layer }) => ({ size: row.size ?? 0, load: () => layer })),
      ...(await this.#content.links(rows.slice(pending.length))),
    ];
  }
}

// Which chunks a trace's latest requests hold, and where. With it, a request is matched with them without reading any.
import { MAX_CHUNKS } from "../../sdk/src/core/chunks.ts";
import type { Piece } from "../../sdk/src/core/delta.ts";
import type { ChunksReply } from "../../sdk/src/core/wire.ts";
import { ServiceError } from "../errors.ts";
import type { WorkMeter } from "../store/delta-chain.ts";
import { addCopy, type Chunk, chunksOf, findRuns, idOf, type Run } from "./chunks.ts";
import { findHeldBase, isHeldBase, nameHeldBase, relocate } from "./held-base.ts";
import type { IncomingRequest } from "./incoming.ts";

interface IndexedRequest {
  stepId: string;
  sha256: string;
  chunks: Chunk[];
}

/** A trace may interleave conversations, such as an agent's and its sub-agents'. */
const MAX_REQUESTS = 4;

/** A smaller request is cheap to send again, and must not push a conversation out of the index. */
const SMALLEST_REQUEST = 2048;

/** Looking a chunk up takes about as long as copying this many bytes. */
const WORK_PER_CHUNK = 256;

const lengthOf = (runs: Run[]): number => runs.reduce((sum, run) => sum + run.count, 0);

export class ChunkIndex {
  /** Newest first. */
  #requests: IndexedRequest[];
  #isChanged = false;

  constructor(stored: string | null) {
    this.#requests = JSON.parse(stored ?? "[]") as IndexedRequest[];
  }

  /** What to store, or undefined if nothing has changed. */
  get changedText(): string | undefined {
    return this.#isChanged ? JSON.stringify(this.#requests) : undefined;
  }

  /** A delta has one base, so this answers for the one request that holds most of the chunks. */
  answer(ids: string[]): ChunksReply {
    const candidates = this.#requests.map(({ chunks }) => findRuns(ids, chunks));
    const [runs = []] = candidates.toSorted((a, b) => lengthOf(b) - lengthOf(a));
    if (runs.length === 0) return { held: [] };
    return { held: runs.map(({ first, count }) => [first, count]), base: nameHeldBase(ids, runs) };
  }

  /** Turns a delta on held chunks into one on the request that holds them. Any other request is given back as it is. */
  resolve(request: IncomingRequest, meter: WorkMeter): IncomingRequest {
    if (request.form !== "delta" || !isHeldBase(request.base)) return request;
    for (const { sha256, chunks } of this.#requests) {
      meter(WORK_PER_CHUNK * chunks.length);
      const named = findHeldBase(request.base, chunks);
      if (named) return { ...request, base: sha256, pieces: relocate(request.pieces, named) };
    }
    throw new ServiceError(
      "missing_base",
      "request_delta.base names chunks that this trace does not hold. Send the whole request.",
    );
  }

  /** Describes `bytes` by the chunks that they share with a step's request. If that is not in the index, all is new. */
  findPieces(stepId: string, bytes: Uint8Array): Piece[] {
    const held = this.#requests.find((request) => request.stepId === stepId)?.chunks;
    if (!held) return [bytes];
    const chunks = chunksOf([bytes]);
    const pieces: Piece[] = [];
    let covered = 0;
    for (const { first, heldFirst, count } of findRuns(chunks.map(idOf), held)) {
      for (const [order, [at, length]] of chunks.slice(first, first + count).entries()) {
        if (at > covered) pieces.push(bytes.subarray(covered, at));
        addCopy(pieces, held[heldFirst + order]![0], length);
        covered = at + length;
      }
    }
    if (covered < bytes.length) pieces.push(bytes.subarray(covered));
    return pieces;
  }

  /** Adds a resolved request. It takes the place of any earlier one of which it has more than half. */
  add(stepId: string, request: IncomingRequest): void {
    if (request.form === "omitted" || request.size < SMALLEST_REQUEST) return;
    const chunks =
      request.form === "whole"
        ? chunksOf([request.bytes])
        : chunksOf(request.pieces, this.#requests.find(({ sha256 }) => sha256 === request.base)?.chunks);
    if (chunks.length === 0) return;

    const ids = new Set(chunks.map(idOf));
    const kept: IndexedRequest[] = [{ stepId, sha256: request.sha256, chunks }];
    let room = MAX_CHUNKS - chunks.length;
    for (const earlier of this.#requests) {
      const isSuperseded = earlier.chunks.filter((chunk) => ids.has(idOf(chunk))).length > earlier.chunks.length / 2;
      if (isSuperseded || earlier.chunks.length > room || kept.length === MAX_REQUESTS) continue;
      kept.push(earlier);
      room -= earlier.chunks.length;
    }
    this.#requests = kept;
    this.#isChanged = true;
  }

  clear(): void {
    this.#requests = [];
    this.#isChanged = true;
  }
}

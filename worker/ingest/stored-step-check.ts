// Finds out whether a step that is posted again is stored soundly. Ingest does not check a delta against its hash, and
// storage can be damaged, so the repeat may be the sender's attempt to put the step right.
import { skipDamage } from "../reading/damage.ts";
import { TraceContent } from "../store/content.ts";
import { rebuild } from "../store/delta-chain.ts";
import type { RequestHeader } from "../store/entries.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { sha256 } from "../text.ts";

/** Most repeats are retries of sound steps. Past these, a post takes the rest for sound and saves its means for new ones. */
const MAX_STORAGE_CALLS = 300;
const MAX_REBUILT_BYTES = 2 ** 28;

/** What one post may spend on checking the steps that it repeats. */
export class CheckAllowance {
  readonly #calls: Store["calls"];
  #bytesLeft = MAX_REBUILT_BYTES;

  constructor({ calls }: Store) {
    this.#calls = calls;
  }

  get isSpent(): boolean {
    return this.#bytesLeft <= 0 || this.#calls.d1 + this.#calls.r2 >= MAX_STORAGE_CALLS;
  }

  readonly countWork = (bytes: number): void => {
    this.#bytesLeft -= bytes;
  };
}

export class StoredStepCheck {
  readonly #content: TraceContent;
  readonly #allowance: CheckAllowance;

  /** `steps` are rows that the post has already read. */
  constructor(store: Store, trace: TraceRow, steps: StepRow[], allowance: CheckAllowance) {
    this.#content = new TraceContent(store, trace);
    this.#content.remember(steps);
    this.#allowance = allowance;
  }

  /** False once the post has spent its allowance. Every check then finds nothing wrong. */
  get canRead(): boolean {
    return !this.#allowance.isSpent;
  }

  /** Whether the request fails its checks. Not for a step whose request was omitted. */
  async hasDamagedRequest(step: StepRow): Promise<boolean> {
    if (!this.canRead) return false;
    const bytes = await this.#content.request(step, this.#allowance.countWork).catch(skipDamage);
    return bytes === undefined;
  }

  async hasDamagedResponse(step: StepRow): Promise<boolean> {
    if (step.response_pack === null || !this.canRead) return false;
    const entry = await this.#content.response(step).catch(skipDamage);
    return entry === undefined;
  }

  /** Whether the request builds to bytes with this hash, whatever hash its sender gave it. */
  async buildsTo(step: StepRow, hash: string): Promise<boolean> {
    if (!this.canRead) return false;
    const bytes = await this.#buildUnchecked(step).catch(skipDamage);
    return bytes !== undefined && sha256(bytes) === hash;
  }

  /** Undefined if it is damaged. */
  requestHeader(step: StepRow): Promise<RequestHeader | undefined> {
    return this.#content.requestHeader(step).catch(skipDamage);
  }

  /** Whether the request is built from that of any of these steps. A chain that is broken is built from none. */
  async isBuiltFrom(step: StepRow, stepIds: Set<string>): Promise<boolean> {
    if (stepIds.size === 0) return false;
    const chain = await this.#content.chain(step, () => false).catch(skipDamage);
    return chain?.some((row) => stepIds.has(row.step_id)) ?? false;
  }

  async #buildUnchecked(step: StepRow): Promise<Uint8Array> {
    const chain = await this.#content.chain(step, () => false);
    return rebuild(await this.#content.links(chain), this.#allowance.countWork);
  }
}

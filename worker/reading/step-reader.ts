import { DAMAGED } from "../analysis/summary/step-state.ts";
import { LRUCache } from "lru-cache";
import type { Reservation } from "../admission.ts";
import { type Context, type ContextBlock, ContextReader, sumBytes } from "../analysis/context/context.ts";
import type { ContextSource } from "../analysis/lineage/find-parent.ts";
import type { StepInput } from "../analysis/summary/describe-step.ts";
import { parseReply, parseRequest, type Unparsed } from "../formats/parse.ts";
import { readError } from "../formats/provider-error.ts";
import { explainRefusal, isRefusedAsInvalid, type Refusal } from "../formats/rules/refusal.ts";
import type { ParsedRequest, Reply } from "../formats/types.ts";
import { LIMITS } from "../limits.ts";
import { TraceContent } from "../store/content.ts";
import type { ResponseHeader } from "../store/entries.ts";
import type { StepRow } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";
import { skipDamage } from "./damage.ts";

/** Why a step with only some of its messages is not analysed or compared. */
export const PARTLY_CAPTURED = "only part of the call was captured";

export interface ReadResponse {
  /** Undefined if nothing is stored of how the call ended. */
  ending?: ResponseHeader;
  reply?: Reply;
}

/** Reads the steps of one trace as parsed requests, replies and contexts. */
export class StepReader implements ContextSource {
  readonly content: TraceContent;
  readonly contexts = new ContextReader();
  /** By step id. There is room for two of the largest requests: a step and its parent. */
  readonly #recentContexts = new LRUCache<string, Context>({ max: 32, maxSize: 2 * (LIMITS.analysedBytes + 1) });

  readonly #recentReplies = new LRUCache<string, ContextBlock[]>({ max: 32, maxSize: 2 ** 21 });
  readonly #memory: Reservation;
  #parsed = { bytes: 0, blocks: 0 };

  constructor(store: Store, trace: TraceRow) {
    this.#memory = store.memory;
    this.content = new TraceContent(store, trace);
  }

  async request(step: StepRow): Promise<ParsedRequest | Unparsed> {
    if (step.depth === null) return { reason: "only the request's size and hash were stored" };
    if ((step.size ?? 0) > LIMITS.analysedBytes) return { reason: "the request is larger than 12 MB" };
    this.#memory.need("parsedRequest", step.size ?? 0);
    const bytes = await this.content.request(step);
    const { url } = await this.content.requestHeader(step);
    const request = parseRequest(bytes, url);
    this.#parsed.bytes += bytes.length;
    this.#parsed.blocks += "blocks" in request ? request.blocks.length : 0;
    return request;
  }

  /** How much has been parsed since this was last asked. Long work counts that against its budget. */
  takeParsed(): { bytes: number; blocks: number } {
    const parsed = this.#parsed;
    this.#parsed = { bytes: 0, blocks: 0 };
    return parsed;
  }

  async response(step: StepRow): Promise<ReadResponse> {
    const entry = await this.content.response(step);
    if (!entry?.header.has_body) return { ending: entry?.header };
    this.#parsed.bytes += entry.body.length;
    return { ending: entry.header, reply: parseReply(entry.body, entry.header.status) };
  }

  async context(step: StepRow): Promise<Context | Unparsed> {
    const known = this.#recentContexts.get(step.step_id);
    if (known) return known;
    this.#makeRoom(step.size ?? 0);
    const request = await this.request(step);
    return "reason" in request ? request : this.keep(step, request);
  }

  /** The context of a request that is already parsed. It is kept for later calls. */
  keep(step: StepRow, request: ParsedRequest): Context {
    const context = this.contexts.read(request);
    // The cache takes no item of size 0.
    this.#recentContexts.set(step.step_id, context, { size: (step.size ?? 0) + 1 });
    return context;
  }

  async contextById(stepId: string): Promise<Context | undefined> {
    const known = this.#recentContexts.get(stepId);
    if (known) return known;
    const step = await this.content.row(stepId);
    const context = step && (await this.context(step).catch(skipDamage));
    return context && "blocks" in context ? context : undefined;
  }

  async replyById(stepId: string): Promise<ContextBlock[]> {
    const known = this.#recentReplies.get(stepId);
    if (known) return known;
    const step = await this.content.row(stepId);
    const response = step && (await this.response(step).catch(skipDamage));
    return step ? this.#keepReply(step, response?.reply, null) : [];
  }

  #keepReply(step: StepRow, reply: Reply | undefined, model: string | null): ContextBlock[] {
    const blocks = this.contexts.measure(reply?.blocks ?? [], model);
    this.#recentReplies.set(step.step_id, blocks, { size: sumBytes(blocks) + 1 });
    return blocks;
  }

  /** All that analysis takes of a step. */
  async input(step: StepRow): Promise<StepInput> {
    const header = await this.content.requestHeader(step);
    const { url, mark, metadata, fidelity, partial, agent_version, parent_agent, keeps_history } = header;
    const read = await this.context(step);
    const context = "reason" in read ? undefined : read;
    const { ending, reply } = await this.response(step);
    const replyBlocks = this.#keepReply(step, reply, context?.model ?? null);
    return {
      ...rowFields(step),
      url,
      mark,
      metadata,
      version: agent_version,
      parentAgent: parent_agent,
      keepsHistory: keeps_history,
      redacted: fidelity === "redacted" || undefined,
      context,
      unparsed: "reason" in read ? read.reason : partial && PARTLY_CAPTURED,
      ending,
      endedAt: ending?.ended_at,
      reply,
      replyBlocks,
      refusal: await this.#refusalOf(step, { ending, reply }),
    };
  }

  /** A context does not keep its request's body, so a refused request is parsed again. Few are. */
  async #refusalOf(step: StepRow, { ending, reply }: ReadResponse): Promise<Refusal | undefined> {
    // A call made without `fetch` has only its error's text.
    const error = reply?.error ?? readError({ error: ending?.error }, ending?.status);
    if (!error || !isRefusedAsInvalid(ending?.status, error)) return undefined;
    const request = await this.request(step);
    return "reason" in request ? undefined : explainRefusal(request, error);
  }

  /** As `input`, but a damaged step is given as one that cannot be parsed, so that it does not hide the rest. */
  async inputDespiteDamage(step: StepRow): Promise<StepInput> {
    const input = await this.input(step).catch(skipDamage);
    return input ?? { ...rowFields(step), unparsed: DAMAGED, replyBlocks: [] };
  }

  /** Parsing takes twice the memory of the context that it leaves, so older contexts go before it and not after. */
  #makeRoom(size: number): void {
    if (size > LIMITS.analysedBytes) return;
    const recent = this.#recentContexts;
    while (recent.calculatedSize + size >= recent.maxSize) recent.pop();
  }
}

const rowFields = (step: StepRow): Pick<StepInput, "id" | "at" | "size" | "agent" | "sha256"> => ({
  id: step.step_id,
  at: step.started_at,
  size: step.size ?? 0,
  agent: step.agent ?? undefined,
  sha256: step.sha256 ?? undefined,
});

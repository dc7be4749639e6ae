import { LRUCache } from "lru-cache";
import { type Context, ContextReader } from "../analysis/context/context.ts";
import type { StepInput } from "../analysis/analyse-step.ts";
import { parseReply, parseRequest, type Unparsed } from "../formats/parse.ts";
import type { ParsedRequest, Reply } from "../formats/types.ts";
import { ServiceError } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { TraceContent } from "../store/content.ts";
import type { ResponseHeader } from "../store/entries.ts";
import { type NumberedStep, packsOf, type StepRow, stepsAfter, stepsFrom } from "../store/steps.ts";
import type { Store } from "../store/store.ts";
import type { TraceRow } from "../store/traces.ts";

export const isDamage = (error: unknown): boolean => error instanceof ServiceError && error.code === "integrity";

/** For `catch`: damaged content gives undefined, and any other failure stays one. */
export const skipDamage = (error: unknown): Promise<never> | undefined =>
  isDamage(error) ? undefined : Promise.reject(error);

export const PARTIAL = "only part of the call was captured (get_step_context says why)";

/** Reads the steps of one trace as parsed requests, replies and contexts. */
export class StepReader {
  readonly content: TraceContent;
  readonly contexts = new ContextReader();
  readonly #recent = new LRUCache<string, Context>({ max: 32, maxSize: 2 * LIMITS.analysedBytes + 2 });

  constructor(store: Store, trace: TraceRow) {
    this.content = new TraceContent(store, trace);
  }

  async request(step: StepRow): Promise<ParsedRequest | Unparsed> {
    if (step.depth === null) return { reason: "only the request's size and hash were stored" };
    if ((step.size ?? 0) > LIMITS.analysedBytes) return { reason: "the request is larger than 12 MB" };
    return parseRequest(await this.content.request(step), (await this.content.requestHeader(step)).url);
  }

  async response(step: StepRow): Promise<{ ending?: ResponseHeader; reply?: Reply }> {
    const entry = await this.content.response(step);
    if (!entry?.header.has_body) return { ending: entry?.header };
    return { ending: entry.header, reply: parseReply(entry.body, entry.header.status) };
  }

  async context(step: StepRow): Promise<Context | Unparsed> {
    const held = this.#recent.get(step.step_id);
    if (held) return held;
    // Parsing takes twice the memory of the context that it leaves, so room is made first.
    const size = (step.size ?? 0) > LIMITS.analysedBytes ? 0 : (step.size ?? 0);
    while (this.#recent.calculatedSize + size >= this.#recent.maxSize) this.#recent.pop();
    const request = await this.request(step);
    return "reason" in request ? request : this.keep(step, request);
  }

  /** The context of a request that is already parsed, held for later calls. */
  keep(step: StepRow, request: ParsedRequest): Context {
    const context = this.contexts.read(request);
    this.#recent.set(step.step_id, context, { size: (step.size ?? 0) + 1 });
    return context;
  }

  /** Undefined if the step has no blocks, or is damaged. */
  async contextById(stepId: string): Promise<Context | undefined> {
    const held = this.#recent.get(stepId);
    if (held) return held;
    const step = await this.content.row(stepId);
    const context = step && (await this.context(step).catch(skipDamage));
    return context && "blocks" in context ? context : undefined;
  }

  /** A damaged step is analysed as one that cannot be read, so that it does not hide the rest. */
  async input(step: StepRow, onDamage: "note" | "throw" = "note"): Promise<StepInput> {
    const known = {
      id: step.step_id,
      at: step.started_at,
      size: step.size ?? 0,
      agent: step.agent ?? undefined,
      sha256: step.sha256 ?? undefined,
    };
    try {
      const { url, mark, fidelity, partial } = await this.content.requestHeader(step);
      const read = await this.context(step);
      const [context, unparsed] = "reason" in read ? [undefined, read.reason] : [read, partial && PARTIAL];
      const { ending, reply } = await this.response(step);
      const replyBlocks = this.contexts.measure(reply?.blocks ?? [], context?.model ?? null);
      const redacted = fidelity === "redacted" || undefined;
      return {
        ...known,
        redacted,
        url,
        mark,
        endedAt: ending?.ended_at,
        context,
        unparsed,
        ending,
        reply,
        replyBlocks,
      };
    } catch (error) {
      if (!isDamage(error) || onDamage === "throw") throw error;
      return { ...known, unparsed: "its stored content fails its checks", replyBlocks: [] };
    }
  }
}

const STEPS_AT_A_TIME = 64;

/** The steps from `from` up to `until`, with their content fetched ahead. */
export async function* walkSteps(
  store: Store,
  trace: TraceRow,
  reader: StepReader,
  from: number,
  until = Infinity,
): AsyncGenerator<NumberedStep> {
  for (let steps = await stepsFrom(store, trace, from, STEPS_AT_A_TIME); steps.length > 0;) {
    await reader.content.packs.prefetch(packsOf(steps));
    for (const step of steps) {
      if (step.index >= until) return;
      yield step;
    }
    steps = steps.length < STEPS_AT_A_TIME ? [] : await stepsAfter(store, trace, steps.at(-1)!, STEPS_AT_A_TIME);
  }
}

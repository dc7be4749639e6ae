// The service takes exact ids. People type `latest`, or the start of one.
import { note } from "../output/present.ts";
import { UsageError, UserError } from "../terminal.ts";
import { askOnce } from "./ask.ts";
import { type Api, hasErrorCode } from "./client.ts";

const CANDIDATES = 10;

export interface NamedTrace {
  trace_id: string;
  step_count: number;
}

async function withExactId(api: Api, id: string): Promise<NamedTrace | undefined> {
  try {
    const trace = await askOnce(api, "get_trace", { trace_id: id });
    return trace.trace_id === id ? trace : undefined;
  } catch (error) {
    if (hasErrorCode(error, "not_found")) return undefined;
    throw error;
  }
}

/** An id that is also the start of others names its own trace. */
export async function findTrace(api: Api, name: string): Promise<NamedTrace> {
  if (name === "") throw new UsageError('The name of the trace is empty. Give an id, the start of one, or "latest".');
  const filter = name === "latest" ? { limit: 1 } : { id_prefix: name, limit: CANDIDATES };
  const { traces, next_cursor: cursor } = await askOnce(api, "list_traces", { ...filter, max_bytes: 4_000_000 });
  if (!Array.isArray(traces)) throw new UserError(`${api.url} gave no list of traces. Is it a ctxtrail service?`);
  const [first] = traces;
  if (!first) {
    throw new UserError(
      name === "latest"
        ? "This project has no traces yet. Run an agent with the SDK first."
        : `No trace's id starts with ${JSON.stringify(name)}. \`ctxtrail traces\` lists them.`,
    );
  }
  const hasMore = Boolean(cursor);
  if (name === "latest") return first;
  if (traces.length === 1 && !hasMore) {
    // The trace that was meant may never have been sent.
    if (first.trace_id !== name)
      note(`No trace has the id ${JSON.stringify(name)}. Using ${first.trace_id}, which starts with it.`);
    return first;
  }

  let exact: NamedTrace | undefined = traces.find(({ trace_id }) => trace_id === name);
  if (!exact && hasMore) exact = await withExactId(api, name);
  if (exact) return exact;
  const listed = [...traces.map(({ trace_id }) => trace_id), ...(hasMore ? ["and more"] : [])];
  throw new UsageError(`Several traces start with ${JSON.stringify(name)}:\n  ${listed.join("\n  ")}`);
}

export async function findTraceId(api: Api, name: string): Promise<string> {
  const trace = await findTrace(api, name);
  return trace.trace_id;
}

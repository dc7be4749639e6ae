import type { FoldedStream } from "../format.ts";
import { count, isContainer, isObject, type JsonObject, object, objects, omit, present, string } from "../json.ts";
import { field, keyOf } from "./fields.ts";

const MAX_PATH_STEPS = 32;
const PATH_STEP = /\[(\d+)\]|\['([^'[]*)'\]|\.([^.[]+)/g;

/** Writes one piece of a call's arguments where its JSON path, such as `$.stops[0].city`, says. */
function applyArgument(args: JsonObject, piece: JsonObject): void {
  const steps = [...(string(field(piece, "jsonPath")) ?? "").matchAll(PATH_STEP)].map(([, index, quoted, name]) =>
    index === undefined ? (quoted ?? name ?? "") : Number(index),
  );
  if (steps.length > MAX_PATH_STEPS || steps.includes("__proto__")) return;
  const value = field(piece, "stringValue") ?? field(piece, "numberValue") ?? field(piece, "boolValue") ?? null;
  let owner: Record<string | number, unknown> = args;
  for (const [at, step] of steps.entries()) {
    // A list grows by one item at a time, so that a path cannot ask for a huge one.
    if (Array.isArray(owner) && (typeof step !== "number" || step > owner.length)) return;
    const before = Object.hasOwn(owner, step) ? owner[step] : undefined;
    if (at === steps.length - 1) {
      owner[step] = typeof before === "string" ? before + (string(value) ?? "") : value;
    } else {
      const fresh = typeof steps[at + 1] === "number" ? [] : {};
      const child = isContainer(before) ? before : fresh;
      owner[step] = child;
      owner = child as JsonObject;
    }
  }
}

/** Vertex can stream a call's arguments: the first part names the function, and the rest have no name. */
function addCall(parts: JsonObject[], part: JsonObject): void {
  const key = keyOf(part, "functionCall");
  const piece = object(part[key]);
  const open = field(parts.at(-1), "functionCall");
  const call =
    !piece.name && isObject(open) ? open : omit(piece, keyOf(piece, "partialArgs"), keyOf(piece, "willContinue"));
  if (call !== open) parts.push({ ...part, [key]: call });
  for (const argument of objects(field(piece, "partialArgs"))) {
    const args = object(call.args);
    applyArgument(args, argument);
    call.args = args;
  }
}

function addPart(parts: JsonObject[], part: JsonObject): void {
  const last = parts.at(-1);
  const isSigned = (each: JsonObject): boolean => Boolean(field(each, "thoughtSignature"));
  if (isObject(field(part, "functionCall"))) addCall(parts, part);
  else if (typeof part.text !== "string") parts.push(part);
  else if (typeof last?.text === "string" && !last.thought === !part.thought && !(isSigned(last) && isSigned(part))) {
    parts[parts.length - 1] = { ...last, ...part, text: last.text + part.text };
  } else if (part.text || isSigned(part)) parts.push(part);
}

/** Each chunk is a whole response that holds the next parts. Its usage is cumulative. */
export function foldStream(chunks: JsonObject[]): FoldedStream {
  const fields = new Map<string, unknown>();
  const candidates = new Map<number, { fields: Map<string, unknown>; parts: JsonObject[] }>();
  for (const chunk of chunks) {
    for (const [key, value] of Object.entries(present(chunk))) {
      // Vertex sends usage that has no counts with most chunks.
      const isEmptyUsage = key === keyOf(chunk, "usageMetadata") && field(value, "promptTokenCount") === undefined;
      if (!isEmptyUsage || !fields.has(key)) fields.set(key, value);
    }
    for (const piece of objects(chunk.candidates)) {
      const index = count(piece.index) ?? 0;
      const candidate = candidates.get(index) ?? { fields: new Map<string, unknown>(), parts: [] };
      candidates.set(index, candidate);
      for (const [key, value] of Object.entries(present(piece))) candidate.fields.set(key, value);
      for (const part of objects(object(piece.content).parts)) addPart(candidate.parts, part);
    }
  }
  const folded = [...candidates]
    .sort(([a], [b]) => a - b)
    .map(([, each]) => ({
      ...Object.fromEntries(each.fields),
      ...(each.parts.length > 0 && { content: { role: "model", parts: each.parts } }),
    }));
  const body = { ...Object.fromEntries(fields), ...(folded.length > 0 && { candidates: folded }) };
  const isBlocked = Boolean(field(field(body, "promptFeedback"), "blockReason"));
  return { body, finished: isBlocked || (folded.length > 0 && folded.every((each) => field(each, "finishReason"))) };
}

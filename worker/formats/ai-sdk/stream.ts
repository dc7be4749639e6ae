import type { FoldedStream } from "../format.ts";
import { asText, type JsonObject, omit } from "../json.ts";

export const STREAMED_PART = /^(text|reasoning|tool-input)-(start|delta|end)$/;

/** The reply's content parts, as their pieces arrive. */
class Parts {
  readonly content: JsonObject[] = [];
  readonly #byKindAndId = new Map<string, JsonObject>();

  addPiece(kind: string, isStart: boolean, event: JsonObject): void {
    const key = `${kind} ${asText(event.id)}`;
    const isCall = kind === "tool-input";
    // Ids are used again once their part has ended.
    let part = isStart ? undefined : this.#byKindAndId.get(key);
    if (!part) {
      part = isCall ? { type: "tool-call", toolCallId: event.id, input: "" } : { type: kind, text: "" };
      this.#byKindAndId.set(key, part);
      this.content.push(part);
    }
    const field = isCall ? "input" : "text";
    const soFar = asText(part[field]) + asText(event.delta);
    Object.assign(part, omit(event, "id", "delta", "__proto__"), { [field]: soFar });
  }

  /** A call is sent whole after its pieces, or with no pieces before it. */
  addWholeCall(event: JsonObject): void {
    const draft = this.#byKindAndId.get(`tool-input ${asText(event.toolCallId)}`);
    if (draft) Object.assign(draft, omit(event, "__proto__"));
    else this.content.push({ type: "tool-call", ...event });
  }
}

export function foldStream(events: JsonObject[]): FoldedStream {
  const fields = new Map<string, unknown>();
  const parts = new Parts();
  for (const { type, ...event } of events) {
    const [, kind, stage] = STREAMED_PART.exec(asText(type)) ?? [];
    if (kind) parts.addPiece(kind, stage === "start", event);
    else if (type === "tool-call") parts.addWholeCall(event);
    else if (type === "response-metadata") fields.set("response", event);
    else if (type === "finish" || type === "stream-start" || type === "error") {
      for (const [key, value] of Object.entries(event)) fields.set(key, value);
    } else if (type !== "raw" && type !== "ping") parts.content.push({ type, ...event });
  }
  return {
    body: { ...Object.fromEntries(fields), content: parts.content },
    finished: events.some(({ type }) => type === "finish"),
  };
}

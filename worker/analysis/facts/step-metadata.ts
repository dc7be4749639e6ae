// A trace's metadata is that of its earliest steps. A later step can give a key another value, as when a conversation goes on
// under a new release. Each step's summary keeps only what it says that is new or different.
import { asText } from "../../formats/json.ts";
import { LIMITS } from "../../limits.ts";
import { clip } from "../../text.ts";

export type MetadataEntry = [key: string, value: unknown];

/** The step keeps its metadata whole. Only the copy that traces are listed and counted by is bounded. */
export function boundedMetadata(metadata: Record<string, unknown> = {}): MetadataEntry[] {
  return Object.entries(metadata)
    .slice(0, LIMITS.metadataKeys)
    .map(([key, value]) => {
      const text = asText(value);
      const short = text.length > LIMITS.metadataValueLength ? clip(text, LIMITS.metadataValueLength) : value;
      return [clip(key, LIMITS.idLength), short];
    });
}

/** The values that a prompt may repeat. */
export const metadataValuesOf = (metadata: Record<string, unknown> | undefined): string[] =>
  boundedMetadata(metadata).flatMap(([, value]) => (typeof value === "string" ? value : []));

/** What a step's summary keeps. Values are JSON text, which holds a big integer exactly. */
export interface StepMetadata {
  /** The keys that no earlier step had. */
  first?: [key: string, json: string][];
  /** The keys to which it gives another value than their first. */
  later?: [key: string, json: string][];
}

/** The values that each key has had so far, the first one first. */
export class MetadataHistory {
  readonly #values = new Map<string, Set<string>>();

  add({ first = [], later = [] }: StepMetadata = {}): void {
    for (const [key, json] of first) this.#values.set(key, new Set([json]));
    for (const [key, json] of later) this.#values.get(key)?.add(json);
  }

  /** Undefined if the step says nothing that the trace does not. A value past the limit counts as the first. */
  describe(metadata: Record<string, unknown> | undefined): StepMetadata | undefined {
    const first: StepMetadata["first"] = [];
    const later: StepMetadata["later"] = [];
    for (const [key, value] of boundedMetadata(metadata)) {
      const json = JSON.stringify(value);
      const known = this.#values.get(key);
      if (!known) {
        if (this.#values.size < LIMITS.metadataKeys) first.push([key, json]);
        continue;
      }
      const [firstValue] = known;
      const isWithinLimit = known.has(json) || known.size <= LIMITS.laterMetadataValues;
      if (json !== firstValue && isWithinLimit) later.push([key, json]);
    }
    if (first.length + later.length === 0) return undefined;
    return { first: first.length > 0 ? first : undefined, later: later.length > 0 ? later : undefined };
  }
}

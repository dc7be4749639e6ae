import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { sha256 } from "../text.ts";
import { damaged, decompress } from "./compression.ts";
import { decodeEntry, type Entry, type EntryRef } from "./entries.ts";
import { databaseOf, ID_SPAN, selectAll, type Store, withBucket } from "./store.ts";
import { folderOf, type TraceRow } from "./traces.ts";

interface PackRow {
  id: number;
  size: number;
  /** In hex: D1 hands a BLOB over as an array of numbers, which is five times slower. */
  data: string;
  object: string | null;
  sha256: string | null;
}

const CACHE_BYTES = 8 * 2 ** 20;
/** Packs are numbered as they arrive, so the next ones wanted are usually the next ones stored. */
const READ_AHEAD = 32;
/** A Worker may wait on six connections at once. */
export const R2_CONCURRENCY = 6;

const byteCache = (): LRUCache<number, Buffer> =>
  new LRUCache({ maxSize: CACHE_BYTES, sizeCalculation: (bytes) => bytes.length + 1 });

/** Reads the entries of one trace, in few storage calls and bounded memory. */
export class PackReader {
  /** The packs that `read` was asked for, and did not get. */
  readonly unreadable = new Set<number>();
  readonly #store: Store;
  readonly #trace: Pick<TraceRow, "id" | "prefix" | "database">;
  readonly #rows = new LRUCache<number, PackRow>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (row) => row.data.length + 200,
  });
  readonly #objects = byteCache();
  readonly #decompressed = byteCache();

  constructor(store: Store, trace: Pick<TraceRow, "id" | "prefix" | "database">) {
    this.#store = store;
    this.#trace = trace;
  }

  /** Fetches packs together that `read` would fetch one after another. */
  async prefetch(packs: number[]): Promise<void> {
    const wanted = [...new Set(packs)].filter((pack) => !this.#decompressed.has(pack));
    await this.#loadRows(wanted);
    // No more is fetched than the cache will keep until it is read.
    let room = CACHE_BYTES / 2;
    const inBucket: PackRow[] = [];
    for (const pack of wanted) {
      const row = this.#rows.get(pack);
      if (!row?.object) continue;
      room -= row.size;
      if (room > 0) inBucket.push(row);
    }
    // A pack that cannot be fetched fails the read that needs it, and no other.
    await pMap(inBucket, (row) => this.#compressed(row).catch(() => {}), { concurrency: R2_CONCURRENCY });
  }

  /** How many of these packs are objects in R2. */
  async countObjects(packs: number[]): Promise<number> {
    const distinct = [...new Set(packs)];
    await this.#loadRows(distinct);
    return distinct.filter((pack) => this.#rows.get(pack)?.object).length;
  }

  async read<Header>({ pack, at }: EntryRef): Promise<Entry<Header>> {
    let bytes = this.#decompressed.get(pack);
    if (!bytes) {
      // It stays in the set if anything below throws.
      this.unreadable.add(pack);
      if (!this.#rows.has(pack)) await this.#loadRows(Array.from({ length: READ_AHEAD }, (_, ahead) => pack + ahead));
      const row = this.#rows.get(pack);
      if (!row) throw damaged("Stored content is missing from D1");
      // How large a pack is decompressed is known only afterwards.
      this.#reserve(row.size);
      bytes = decompress(await this.#compressed(row));
      this.unreadable.delete(pack);
      this.#reserve(bytes.length);
      this.#decompressed.set(pack, bytes);
    }
    return decodeEntry<Header>(bytes, at);
  }

  #reserve(packBytes: number): void {
    const cached = this.#rows.calculatedSize + this.#objects.calculatedSize + this.#decompressed.calculatedSize;
    this.#store.memory.need("cachedPacks", cached);
    this.#store.memory.need("pack", packBytes);
  }

  async #loadRows(packs: number[]): Promise<void> {
    const firstId = this.#trace.id * ID_SPAN;
    const ids = packs.filter((pack) => !this.#rows.has(pack)).map((pack) => firstId + pack);
    if (ids.length === 0) return;
    const rows = await selectAll<PackRow>(
      databaseOf(this.#store, this.#trace),
      `SELECT id, size, hex(data) AS data, object, sha256 FROM packs
       WHERE id IN (SELECT value FROM json_each(:ids))
         AND EXISTS (SELECT 1 FROM traces WHERE id = :trace AND prefix = :prefix)`,
      { ids: JSON.stringify(ids), trace: this.#trace.id, prefix: this.#trace.prefix },
    );
    for (const row of rows) this.#rows.set(row.id - firstId, row);
  }

  async #compressed(row: PackRow): Promise<Buffer> {
    if (!row.object) return Buffer.from(row.data, "hex");
    const cached = this.#objects.get(row.id);
    if (cached) return cached;
    const key = folderOf(this.#store, this.#trace) + row.object;
    const data = await withBucket(this.#store, async (bucket) => (await bucket.get(key))?.arrayBuffer());
    if (!data) throw damaged("Stored content is missing from R2");
    const bytes = Buffer.from(data);
    if (sha256(bytes) !== row.sha256) throw damaged("Stored content in R2 does not match its hash");
    this.#objects.set(row.id, bytes);
    return bytes;
  }
}

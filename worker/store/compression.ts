import { constants, zstdCompressSync, zstdDecompressSync } from "node:zlib";
import { ServiceError } from "../errors.ts";

export const damaged = (what: string): ServiceError =>
  new ServiceError(
    "integrity",
    `${what}, so it is not returned. Restore the store from a backup. A step can also be mended by posting it again with its whole request.`,
  );

export const compress = (bytes: Uint8Array): Buffer =>
  zstdCompressSync(bytes, { params: { [constants.ZSTD_c_checksumFlag]: 1 } });

export function decompress(bytes: Uint8Array): Buffer {
  try {
    return zstdDecompressSync(bytes);
  } catch {
    throw damaged("Stored content fails its checksum");
  }
}

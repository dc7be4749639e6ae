import { ServiceError } from "./errors.ts";
import { asText } from "./formats/json.ts";
import { quote } from "./text.ts";

/** The version of records and traces as they cross the API. A minor version only adds. */
export const SCHEMA_VERSION = "1.0";

export function checkSchemaVersion(version: unknown): void {
  if (version == null || asText(version).split(".")[0] === SCHEMA_VERSION.split(".")[0]) return;
  throw new ServiceError(
    "unsupported_version",
    `schema_version ${quote(asText(version))} is not one that this service reads (it writes ${SCHEMA_VERSION}). Upgrade the service.`,
  );
}

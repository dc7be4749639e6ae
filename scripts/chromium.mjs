import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** @returns {string | undefined} */
export function findChromium() {
  const onPath = (process.env.PATH ?? "")
    .split(delimiter)
    .flatMap((folder) => ["chromium", "chromium-browser", "google-chrome"].map((name) => join(folder, name)));
  return process.env.CHROMIUM || onPath.find(existsSync);
}

// Compares a run with a file.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { env } from "node:process";
import { fileText } from "../../core/file-text.ts";
import { diff } from "../../core/snapshot/diff.ts";
import { failsOn } from "../../core/snapshot/fails-on.ts";
import { formatDiff, formatSnapshot } from "../../core/snapshot/format.ts";
import { readSnapshot, throwIfInvalid } from "../../core/snapshot/normalize.ts";
import { type Change, InvalidSnapshot, type SnapshotDiff, type Status } from "../../core/snapshot/types.ts";
import { validate } from "../../core/snapshot/validate.ts";

export interface ExpectOptions {
  /** Writes the file instead of comparing. Defaults to whether `CTXTRAIL_UPDATE` or `AGENTSNAP_UPDATE` is on. */
  update?: boolean;
  /** Defaults to `REGRESSION`, `TOOLS_CHANGED` and `TOOLS_REORDERED`. */
  failOn?: readonly Status[];
  ignorePaths?: readonly string[];
}

export interface ExpectResult extends Omit<SnapshotDiff, "status"> {
  status: Status | "CREATED" | "UPDATED";
}

const REMEDY = "If that is intended, run again with CTXTRAIL_UPDATE=1 and commit the file.";

/** The run differs from its snapshot, or in CI has none. */
export class AgentSnapshotMismatch extends Error {
  override name = "AgentSnapshotMismatch";
  readonly status: Status | "MISSING";
  readonly changes: Change[];
  readonly snapshotPath: string;

  constructor(snapshotPath: string, found?: SnapshotDiff) {
    super(
      found
        ? `The run differs from ${snapshotPath}: ${formatDiff(found)}\n${REMEDY}`
        : `There is no snapshot ${snapshotPath}, and CI does not create one. Run the test locally and commit the file.`,
    );
    this.status = found?.status ?? "MISSING";
    this.changes = found?.changes ?? [];
    this.snapshotPath = snapshotPath;
  }
}

const isOn = (name: string): boolean => !/^\s*(|0|false|no|off)\s*$/i.test(env[name] ?? "");

function readSnapshotFile(path: string): unknown {
  const bytes = readFileSync(path);
  try {
    return JSON.parse(fileText(bytes));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw new InvalidSnapshot(`${path} is not UTF-8 text. Save it as UTF-8.`);
    throw new InvalidSnapshot(`${path} is not JSON: ${error.message}`);
  }
}

/** Throws AgentSnapshotMismatch if `run` differs from the file at `path`. A missing file is created, except in CI. */
export function expectSnapshot(run: unknown, path: string, options: ExpectOptions = {}): ExpectResult {
  const { update = isOn("CTXTRAIL_UPDATE") || isOn("AGENTSNAP_UPDATE"), failOn } = options;
  const current = readSnapshot(run, "The run");
  const exists = existsSync(path);
  if (!exists && !update && isOn("CI")) throw new AgentSnapshotMismatch(path);
  const isWritten = update || !exists;
  const baseline = isWritten ? current : readSnapshotFile(path);
  throwIfInvalid(validate(baseline).issues, path);
  // Also for a new file, so that a mistake in the options shows at once.
  const found = diff(baseline, current, options);
  if (failsOn(found, failOn)) throw new AgentSnapshotMismatch(path, found);
  if (!isWritten) return found;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, formatSnapshot(current));
  return { ...found, status: exists ? "UPDATED" : "CREATED" };
}

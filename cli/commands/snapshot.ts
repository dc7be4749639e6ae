import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { diff } from "../../sdk/src/core/snapshot/diff.ts";
import { failsOn } from "../../sdk/src/core/snapshot/fails-on.ts";
import { describeChanges, formatSnapshot } from "../../sdk/src/core/snapshot/format.ts";
import { type SnapshotDiff, STATUSES } from "../../sdk/src/core/snapshot/types.ts";
import type { ResultOf } from "../../worker/queries/registry.ts";
import { ask } from "../api/ask.ts";
import { Api, type Connection } from "../api/client.ts";
import { bold, dim, hanging, type Lines, paint } from "../output/layout.ts";
import { present, type Printable, printJson } from "../output/present.ts";
import { isStored, loadSnapshot, resolveSource, snapshotFile, SOURCE, withSnapshots } from "../snapshot-source.ts";
import { confirm, inert, UsageError } from "../terminal.ts";
import { listed, queryCommand, type QueryOptions, remoteCommand, repeated } from "./options.ts";

interface DiffOptions extends QueryOptions {
  ignore?: string[];
  failOn?: string[];
}

type Comparison = SnapshotDiff & Pick<ResultOf<"diff_traces">, "first_divergence">;

function coloured(line: string): string {
  const sign = line.trimStart()[0];
  if (sign === "-") return paint("red", line);
  return sign === "+" ? paint("green", line) : line;
}

function render(found: Printable<Comparison>): Lines {
  const { first_divergence: divergence } = found;
  return [
    paint(["bold", found.same ? "green" : "yellow"], found.status),
    describeChanges(found).flatMap((entry) => entry.split("\n").map((line) => `  ${coloured(line)}`)),
    divergence != null && [
      "",
      bold(
        `The contexts first differ at step ${divergence.baseline_step} of the baseline and step ${divergence.current_step} of the current run:`,
      ),
      divergence.differences.map(({ part, change, name, diff: words }) =>
        hanging("  ", `${dim(inert([part, name, change].filter(Boolean).join(" ")))}  ${inert(words)}`),
      ),
    ],
  ];
}

async function compare(baseline: string, current: string, options: DiffOptions): Promise<Comparison> {
  if (!isStored(baseline) && !isStored(current)) {
    const was = snapshotFile(baseline);
    const now = snapshotFile(current);
    return withSnapshots(() => diff(was, now, { ignorePaths: options.ignore }), UsageError);
  }
  const api = new Api(options);
  const baselineSource = await resolveSource(api, baseline);
  const currentSource = await resolveSource(api, current);
  const found = await ask(api, "diff_traces", {
    baseline: baselineSource.snapshot,
    baseline_id: baselineSource.traceId,
    current: currentSource.snapshot,
    current_id: currentSource.traceId,
    ignore_paths: options.ignore,
  });
  return found as Comparison;
}

/** The library checks these too, but its message names its own option. */
function checkedStatuses(given: readonly string[]): string[] {
  const known: readonly string[] = STATUSES;
  const statuses = given.map((status) => status.toUpperCase());
  const unknown = statuses.find((status) => !known.includes(status));
  if (unknown !== undefined) throw new UsageError(`--fail-on has "${unknown}". The statuses are ${known.join(", ")}.`);
  return statuses;
}

async function update(file: string, source: string, options: Connection & { yes?: boolean }): Promise<void> {
  if (isStored(file)) throw new UsageError("A stored run cannot be updated. Name the file first, and then the run.");
  const current = await loadSnapshot(options, source);
  const exists = existsSync(file);
  if (exists) {
    const found = diff(snapshotFile(file), current);
    if (found.same) return console.log(`${file} is up to date.`);
    present({}, found, render);
    if (!options.yes) await confirm(`replace ${file}`);
  }
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, formatSnapshot(current));
  console.log(`${exists ? "Updated" : "Created"} ${file}.`);
}

export function addSnapshot(program: Command): void {
  const snapshot = program.command("snapshot").description("diff, normalize and update snapshots of tool calls");

  queryCommand(snapshot, "diff", "compare two runs, and exit with 1 if they differ")
    .argument("<baseline>", SOURCE)
    .argument("<current>", "likewise")
    .option("--ignore <path>", "leave a part out, such as output or tools[].args.now (repeatable)", repeated)
    .option("--fail-on <statuses>", `exit with 1 only for some of ${STATUSES.slice(0, -1).join(", ")}`, listed)
    .action(async (baseline: string, current: string, options: DiffOptions) => {
      const found = await compare(baseline, current, options);
      if (failsOn(found, checkedStatuses(options.failOn ?? STATUSES))) process.exitCode = 1;
      present(options, found, render);
    });

  queryCommand(snapshot, "normalize", "print a run as a whole snapshot, always as JSON")
    .argument("<source>", SOURCE)
    .action(async (source: string, options: Connection) => printJson(await loadSnapshot(options, source)));

  remoteCommand(snapshot, "update", "make a run the baseline")
    .argument("<file>", "the baseline to write")
    .argument("<source>", SOURCE)
    .option("-y, --yes", "replace a baseline that differs without asking")
    .action(update);
}

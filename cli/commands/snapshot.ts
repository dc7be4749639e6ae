import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { diff } from "../../sdk/src/core/snapshot/diff.ts";
import { failsOn } from "../../sdk/src/core/snapshot/fails-on.ts";
import { describeChanges, formatSnapshot } from "../../sdk/src/core/snapshot/format.ts";
import { type SnapshotDiff, STATUSES } from "../../sdk/src/core/snapshot/types.ts";
import { Api, type Connection } from "../api/client.ts";
import { readAll } from "../api/pages.ts";
import type { TraceDiff } from "../api/results.ts";
import { bold, dim, hanging, type Lines, paint } from "../output/layout.ts";
import { present, printJson } from "../output/present.ts";
import { isStored, loadSnapshot, snapshotFile, SOURCE, sourceArgument, withSnapshots } from "../snapshot-source.ts";
import { confirm, inert, UsageError } from "../terminal.ts";
import { listed, queryCommand, type QueryOptions, remoteCommand, repeated } from "./options.ts";

interface DiffOptions extends QueryOptions {
  ignore?: string[];
  failOn?: string[];
}

type Comparison = SnapshotDiff & Pick<TraceDiff, "first_divergence">;

const coloured = (line: string): string =>
  /^\s*-/.test(line) ? paint("red", line) : /^\s*\+/.test(line) ? paint("green", line) : line;

function render(found: Comparison): Lines {
  const { first_divergence: parting } = found;
  return [
    paint(["bold", found.same ? "green" : "yellow"], found.status),
    describeChanges(found).flatMap((entry) => entry.split("\n").map((line) => `  ${coloured(line)}`)),
    parting != null && [
      "",
      bold(
        `The contexts first differ at step ${parting.baseline_step} of the baseline and step ${parting.current_step} of the current run:`,
      ),
      parting.differences.map(({ part, change, name, diff: words }) =>
        hanging("  ", `${dim(inert([part, name, change].filter(Boolean).join(" ")))}  ${inert(words)}`),
      ),
    ],
  ];
}

async function compare(baseline: string, current: string, options: DiffOptions): Promise<Comparison> {
  if (!isStored(baseline) && !isStored(current)) {
    const [was, now] = [snapshotFile(baseline), snapshotFile(current)];
    return withSnapshots(() => diff(was, now, { ignorePaths: options.ignore }), UsageError);
  }
  const api = new Api(options);
  const args = {
    ...(await sourceArgument(api, "baseline", baseline)),
    ...(await sourceArgument(api, "current", current)),
    ignore_paths: options.ignore,
  };
  const lists = ["first_divergence.differences", "changes", "additions", "removals"];
  return (await readAll<TraceDiff>(api, { path: "/snapshots/diff", args, post: true }, ...lists)) as Comparison;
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
      if (withSnapshots(() => failsOn(found, options.failOn ?? STATUSES), UsageError)) process.exitCode = 1;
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

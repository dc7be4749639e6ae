// The difference between two requests, in git's style.
import { plural, signed, whole } from "../../worker/numbers.ts";
import type { StepDiff } from "../api/results.ts";
import { inert } from "../terminal.ts";
import { bold, dim, facts, type Lines, paint } from "./layout.ts";
import { messageLines, roleOf } from "./messages.ts";
import { added, patch, removed, wordDiff } from "./patch.ts";

type Change = { before?: unknown; after?: unknown; diff?: string };

const header = (...words: (string | undefined)[]): string =>
  paint("cyan", `@@ ${inert(words.filter(Boolean).join(" "))} @@`);

const inline = (diff: string | undefined): Lines => diff && ` ${wordDiff(inert(diff))}`;

function changeLines({ before, after, diff }: Change, byWord: boolean): Lines {
  const isStub = [before, after].some((value) => typeof value === "object" && value !== null && "stub" in value);
  const lines = (byWord || isStub) && diff ? [] : patch(messageLines(before), messageLines(after));
  return lines.length > 0 ? lines : inline(diff);
}

function summary({ counts: { unchanged, tools, params, ...messages }, token_delta: { prompt } }: StepDiff): string {
  const changes = Object.entries(messages).flatMap(([change, count]) => (count > 0 ? `${whole(count)} ${change}` : []));
  return facts(
    `Messages: ${[...changes, `${whole(unchanged)} unchanged`].join(", ")}`,
    tools > 0 && `${plural(tools, "tool")} changed`,
    params > 0 && `${plural(params, "parameter")} changed`,
    prompt !== null && `${signed(prompt)} input tokens`,
  );
}

export function renderDiff(diff: StepDiff, byWord: boolean): Lines {
  const entire = (change: string, mark: (line: string) => string, index: number, message: unknown): Lines => [
    header(`message ${index}`, roleOf(message), change),
    messageLines(message).map(mark),
  ];
  // What the first request had, in its order. What is new follows.
  const earlier = [
    ...diff.removed_messages.map(({ index, message }) => ({
      at: index,
      lines: entire("removed", removed, index, message),
    })),
    ...diff.changed_messages.map((each) => ({
      at: each.index_a,
      lines: [header(`message ${each.index}`, roleOf(each.after), "changed"), changeLines(each, byWord)],
    })),
    ...diff.moved_messages.map(({ index, index_a: at }) => ({ at, lines: header(`message ${at} moved to ${index}`) })),
  ];
  return [
    bold(`--- ${diff.trace_id} step ${diff.step_a}`),
    bold(`+++ ${diff.trace_id_b ?? diff.trace_id} step ${diff.step_b}`),
    diff.changed_params.map((each) => [header(each.name, each.change), changeLines(each, byWord)]),
    diff.changed_tools.map((each) => [header("tool", each.name, each.change), inline(each.diff)]),
    earlier.sort((a, b) => a.at - b.at).map(({ lines }) => lines),
    diff.added_messages.map(({ index, message }) => entire("added", added, index, message)),
    "",
    dim(summary(diff)),
  ];
}

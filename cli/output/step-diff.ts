// The difference between two requests, in git's style.
import { plural, signed, whole } from "../../worker/numbers.ts";
import { isStub } from "../api/pages.ts";
import type { Message, RequestContent } from "../content/read-content.ts";
import { inert } from "../terminal.ts";
import { passageLines, valueLines } from "./blocks.ts";
import { bold, dim, facts, type Lines, paint } from "./layout.ts";
import { added, patch, removed, wordDiff } from "./patch.ts";
import type { Shown } from "./present.ts";

type StepDiff = Shown<"diff_step_contexts">;

/** The service says what changed. The two requests have the text. */
interface DiffWithContent extends StepDiff {
  before: RequestContent;
  after: RequestContent;
}

const header = (...words: (string | undefined)[]): string =>
  paint("cyan", `@@ ${inert(words.filter(Boolean).join(" "))} @@`);

const editedWords = (inlineDiff: string | undefined): Lines => inlineDiff && ` ${wordDiff(inert(inlineDiff))}`;

/** There is no message for a key that may not read captured text. */
const messageLines = (message: Message | undefined): string[] => (message ? passageLines(message) : []);

function parameterLines(request: RequestContent, name: string, value: unknown): string[] {
  const prompt = request.prompts.find((each) => each.name === name);
  return prompt ? passageLines(prompt) : valueLines(value);
}

function changeLines(before: string[], after: string[], inlineDiff: string | undefined, byWord: boolean): Lines {
  if (byWord && inlineDiff) return editedWords(inlineDiff);
  const lines = patch(before, after);
  return lines.length > 0 ? lines : editedWords(inlineDiff);
}

function parameterChanges({ changed_params: changes, before, after }: DiffWithContent, byWord: boolean): Lines {
  return changes.map((each) => [
    header(each.name, each.change),
    changeLines(
      parameterLines(before, each.name, each.before),
      parameterLines(after, each.name, each.after),
      each.diff,
      byWord || isStub(each.before) || isStub(each.after),
    ),
  ]);
}

/** What became of the first request's messages, in their order there. */
function earlierMessages(diff: DiffWithContent, byWord: boolean): Lines {
  const removals = diff.removed_messages.map(({ index }) => {
    const message = diff.before.messages[index];
    return { index, lines: [header(`message ${index}`, message?.role, "removed"), messageLines(message).map(removed)] };
  });
  const edits = diff.changed_messages.map((each) => {
    const before = diff.before.messages[each.index_a];
    const after = diff.after.messages[each.index];
    const lines = changeLines(messageLines(before), messageLines(after), each.diff, byWord);
    return { index: each.index_a, lines: [header(`message ${each.index}`, after?.role, "changed"), lines] };
  });
  const moves = diff.moved_messages.map((each) => ({
    index: each.index_a,
    lines: header(`message ${each.index_a} moved to ${each.index}`),
  }));
  return [...removals, ...edits, ...moves].sort((a, b) => a.index - b.index).map(({ lines }) => lines);
}

const newMessages = (diff: DiffWithContent): Lines =>
  diff.added_messages.map(({ index }) => {
    const message = diff.after.messages[index];
    return [header(`message ${index}`, message?.role, "added"), messageLines(message).map(added)];
  });

function summary({ counts: { unchanged, tools, params, ...messages }, token_delta: { prompt } }: StepDiff): string {
  const changes = Object.entries(messages).flatMap(([change, count]) => (count > 0 ? `${whole(count)} ${change}` : []));
  return facts(
    `Messages: ${[...changes, `${whole(unchanged)} unchanged`].join(", ")}`,
    tools > 0 && `${plural(tools, "tool")} changed`,
    params > 0 && `${plural(params, "parameter")} changed`,
    prompt !== null && `${signed(prompt)} input tokens`,
  );
}

export const renderDiff = (diff: DiffWithContent, byWord: boolean): Lines => [
  bold(`--- ${diff.trace_id} step ${diff.step_a}`),
  bold(`+++ ${diff.trace_id_b ?? diff.trace_id} step ${diff.step_b}`),
  parameterChanges(diff, byWord),
  diff.changed_tools.map((each) => [header("tool", each.name, each.change), editedWords(each.diff)]),
  earlierMessages(diff, byWord),
  newMessages(diff),
  "",
  dim(summary(diff)),
];

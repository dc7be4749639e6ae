// Faults between a tool's return and the model's context.
import { formatNumber } from "../../../numbers.ts";
import { byteLength, clip } from "../../../text.ts";
import { isAssistant, isTelling, proseOf } from "../../context/turns.ts";
import { isRetry, resendsConversation } from "../../lineage/relation.ts";
import type { CutStrategy } from "../../text/cuts.ts";
import { commonPrefix, commonSuffix, related } from "../../text/similarity.ts";
import { estimateTokens } from "../../tokens/estimate.ts";
import { Comparable, isWhole } from "../../tools/result-match.ts";
import { contrast, SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";
import { severityOfLoss } from "../severity.ts";
import type { Detector } from "../step-facts.ts";
import { toolRetryKey } from "./errors.ts";

export const HOW_CUT: Record<CutStrategy, string> = {
  "tail-cut": "its end was cut off",
  "head-cut": "its start was cut off",
  "middle-out": "its middle was cut out",
  placeholder: "a placeholder took its place",
  summarized: "a summary took its place",
  unknown: "parts of it were left out",
};

export const toolResultFaults: Detector = ({ context, joins }) =>
  joins.flatMap(({ record, block: index, verdict, swapped }): Observation[] => {
    const block = context?.blocks[index];
    if (!block || !record.result || !verdict || verdict.kind === "same" || verdict.kind === "not_compared") return [];
    const { text, squashed } = record.result;
    const bytes = byteLength(text);
    const sizes = `${formatNumber(bytes)} bytes were returned and ${formatNumber(block.bytes)} were sent`;
    const evidence = {
      path: block.path,
      tool: record.name,
      tool_call: record.id,
      bytes_before: bytes,
      bytes_after: block.bytes,
      ...contrast(text, block.text),
    };
    const byteDelta = block.bytes - bytes;

    if (verdict.kind === "cut") {
      const { strategy, kept, marked } = verdict.cut;
      const lost = 1 - kept / squashed.length;
      return [
        {
          cause: "cut_on_entry",
          // With no marker the model takes the part for the whole, so it is misled as well as short of something.
          severity: !marked && severityOfLoss(lost) === "medium" ? "high" : severityOfLoss(lost),
          detail: `A tool result reached the model shortened: ${HOW_CUT[strategy]}${marked ? "" : ", with nothing to say so"}. ${sizes}.`,
          byteDelta,
          evidence: { ...evidence, strategy, tokens: Math.round(estimateTokens(text) * lost) },
        },
      ];
    }
    const unchanged = commonPrefix(text, block.text) + commonSuffix(text, block.text);
    const isEdit = !swapped && unchanged >= 0.85 * Math.max(text.length, block.text.length);
    return [
      {
        cause: swapped ? "swapped" : "altered",
        severity: isEdit ? "medium" : "high",
        detail: `${swapped ? "The model was given another call's result" : "The result that reached the model is not what the tool returned"}: ${sizes}.`,
        byteDelta,
        evidence: { ...evidence, tokens: block.tokens ?? undefined },
      },
    ];
  });

/** An old result that now has the newest one's content, as when results are stored under call ids that repeat. */
export const overwrittenResults: Detector = ({ context, parent, account, newResults }) => {
  if (!context || !parent || !resendsConversation(parent)) return [];
  const newest = new Set(newResults.map((index) => context.blocks[index]?.key));
  return parent.alignment.changed.flatMap(([from, to]): Observation[] => {
    const was = parent.context.blocks[from]!;
    const now = context.blocks[to]!;
    const isShortened = account.shortened.some((each) => each.now === now && each.cut.marked);
    if (!newest.has(now.key) || !isTelling(now) || isShortened || related(was.text, now.text)) return [];
    return [
      {
        cause: "swapped",
        severity: "high",
        detail: `A result that step ${parent.index} had was overwritten with a later call's result.`,
        byteDelta: now.bytes - was.bytes,
        evidence: { path: now.path, compared_with_step: parent.index, tool: now.name, ...contrast(was.text, now.text) },
      },
    ];
  });
};

/** Results that never entered the context, where no call is left without its answer to show it. */
export const unsentResults: Detector = ({ context, parent, afterGap, summary, account, records, joins, history }) => {
  if (!context || !parent || parent.compaction || afterGap || !resendsConversation(parent)) return [];
  const fresh = account.entering.map((at) => context.blocks[at]!);
  const hasMessage = fresh.some((block) => block.role !== "assistant" && block.kind === "text");
  const isLeftOut = (name: string): boolean =>
    (parent.summary.called ?? []).filter((each) => each === name).length >
    fresh.filter((block) => block.kind === "tool_call" && block.name === name).length;
  const results = fresh.filter((block) => block.kind === "tool_result").length;
  if (results >= (parent.summary.called?.length ?? Infinity)) return [];
  const answer = new Comparable(proseOf(fresh.filter(isAssistant)));
  return records.flatMap((record): Observation[] => {
    const { result, name, id } = record;
    const isOwn = record.timing === "due" && !record.delivered && (record.agent ?? summary.agent) === summary.agent;
    if (!isOwn || !result || result.saysNothing || joins.some((join) => join.record === record)) return [];
    if (!isLeftOut(name) && (hasMessage || !history.isUsuallyInMessage(name))) return [];
    // A tool whose result ends the run has it kept as the assistant's answer.
    if (isWhole(result, answer)) return [];
    // A regenerated answer discards a turn on purpose. An agent that appends nothing asks again, and never gets on.
    if (isRetry(parent) && !summary.called?.includes(name)) return [];
    const bytes = byteLength(result.text);
    return [
      {
        cause: "result_not_sent",
        severity: "high",
        detail: `A tool that ran after step ${parent.index} returned ${formatNumber(bytes)} bytes that never reached the model.`,
        byteDelta: -bytes,
        evidence: {
          tool: name,
          tool_call: id,
          bytes_before: bytes,
          bytes_after: 0,
          tokens: estimateTokens(result.text),
          before: clip(result.text, SNIPPET_LENGTH),
        },
        withdrawnBy: id,
        retryKey: isRetry(parent) ? toolRetryKey(name) : undefined,
      },
    ];
  });
};

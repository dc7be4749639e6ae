// Faults between a tool's return and the model's context.
import { byteLength, formatNumber } from "../../text.ts";
import type { CutStrategy } from "../cuts.ts";
import type { Detector } from "../facts.ts";
import { contrast, type Observation, severityOfLoss } from "../findings.ts";
import { commonPrefix, commonSuffix } from "../similarity.ts";
import { estimateTokens } from "../tokens.ts";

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
          type: "truncation",
          cause: "cut_on_entry",
          severity: severityOfLoss(lost),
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
        type: "tool_result_mismatch",
        cause: swapped ? "swapped" : "altered",
        severity: isEdit ? "medium" : "high",
        detail: `${swapped ? "The model was given another call's result" : "The result that reached the model is not what the tool returned"}: ${sizes}.`,
        byteDelta,
        evidence: { ...evidence, tokens: block.tokens ?? undefined },
      },
    ];
  });

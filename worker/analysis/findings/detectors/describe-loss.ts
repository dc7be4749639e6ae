// The evidence that the detectors of lost content share.
import { clip } from "../../../text.ts";
import { type ContextBlock, sumBytes, sumTokens } from "../../context/context.ts";
import type { Parent } from "../../lineage/parent.ts";
import { SNIPPET_LENGTH } from "../evidence.ts";
import type { Observation } from "../observation.ts";

/** For content that is sent with one request only by design. Its own subject keeps it apart from real losses. */
export const AS_SINGLE_USE = {
  subject: "single use",
  severity: "info",
  harmlessBecause: "It looks like text that is sent with one request only, such as retrieved context or a correction.",
} as const;

export const snippetOf = (block: ContextBlock): string => clip(block.text, SNIPPET_LENGTH);

/** `lost` are blocks of the parent, and there is at least one. */
export function describeLoss(lost: ContextBlock[], parent: Parent): Pick<Observation, "byteDelta" | "evidence"> {
  const shown = lost.find((block) => block.kind === "text") ?? lost[0]!;
  return {
    byteDelta: -sumBytes(lost),
    evidence: {
      path: shown.path,
      compared_with_step: parent.index,
      messages: new Set(lost.map((block) => block.message)).size,
      bytes_before: sumBytes(lost),
      bytes_after: 0,
      tokens: sumTokens(lost),
      before: snippetOf(shown),
    },
  };
}

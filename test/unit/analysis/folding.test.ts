// What a finding says when several steps show it.
import { expect, test } from "vitest";
import { findingsOf } from "../../../worker/analysis/findings/fold.ts";
import { causeRenderings } from "../../../worker/queries/findings/finding-items.ts";
import { fullest } from "../../../worker/queries/paging/renderings.ts";

/** Steps that each show a later cut of the severity and the tool given. */
function shown(cuts, viewpoint) {
  const summaries = cuts.map(([severity, tool], index) => ({
    id: `s${index}`,
    conversation: 0,
    shares: [],
    observations: [{ cause: "cut_later", severity, detail: `Cut ${index}.`, byteDelta: -1, evidence: { tool } }],
  }));
  const findings = findingsOf({ summaries, traceSummary: {} });
  return findings.map((finding) => fullest(causeRenderings(finding, summaries, viewpoint)));
}

const CUTS = [
  ["low", "read"],
  ["medium", "search"],
  ["low", "list"],
];

test("a finding leads with its gravest step", () => {
  expect(shown(CUTS)).toMatchObject([
    { step_index: 0, last_step: 2, severity: "medium", shown_step: 1, detail: "Cut 1.", evidence: { tool: "search" } },
  ]);
});

test("asked about one step, it names that step's tool", () => {
  expect(shown(CUTS, { step: 2 })).toMatchObject([{ shown_step: 2, detail: "Cut 2.", evidence: { tool: "list" } }]);
});

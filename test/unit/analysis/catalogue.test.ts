import { expect, test } from "vitest";
import { CHANGE_KINDS } from "../../../worker/analysis/cache/types.ts";
import { FINDING_TYPES, traitsOf } from "../../../worker/analysis/findings/catalogue.ts";
import { causeKey } from "../../../worker/analysis/findings/observation.ts";
import { apiName, wordFor } from "../../../worker/phrase.ts";
import { queryNamed } from "../../../worker/queries/registry.ts";

/** Stored summaries hold these names, so one that is renamed or moved needs a new analysis version. */
const CAUSES = {
  truncation: ["cut_on_entry", "cut_later"],
  tool_result_mismatch: ["swapped", "altered"],
  dropped_message: ["lost_instructions", "lost_history", "result_not_sent", "compacted"],
  orphaned_tool_call: ["unanswered_call", "unasked_result"],
  budget_overflow: ["output_limit", "input_limit"],
  cache_break: CHANGE_KINDS,
  tagged_eviction: ["evicted"],
  model_error: ["rate_limited", "provider_fault", "rejected", "connection_lost", "aborted", "refused"],
  tool_error: ["tool_failed"],
  repeated_tool_call: ["loop"],
  context_pressure: ["nearly_full"],
  dead_tool_schema: ["never_called"],
};
const causes = Object.values(CAUSES).flat();
const nextCallOf = (cause, evidence) => traitsOf(cause).nextCall({ traceId: "run", step: 3, evidence });

test("each cause belongs to its own type", () => {
  expect(FINDING_TYPES).toEqual(expect.arrayContaining(Object.keys(CAUSES)));
  for (const [type, ofType] of Object.entries(CAUSES)) {
    for (const cause of ofType) expect(traitsOf(cause).type, cause).toBe(type);
  }
});

test("a remedy is whole sentences, also on a surface that can name nothing", () => {
  for (const cause of causes) {
    for (const vocabulary of [apiName, () => undefined]) {
      expect(wordFor(traitsOf(cause).remedy, vocabulary), cause).toMatch(/^[A-Z].+\.$/);
    }
  }
});

test("a cause has the traits of its type, unless it sets its own", () => {
  expect(traitsOf("compacted")).toMatchObject({ persists: true, comparesWithParent: true, losesContent: true });
  expect(traitsOf("cut_later").losesContent).toBe(true);
  expect(traitsOf("cut_on_entry").losesContent).toBeUndefined();
  expect(nextCallOf("output_limit", {}).tool).toBe("get_step_context");
  expect(nextCallOf("input_limit", {}).tool).toBe("get_token_accounting");
});

test("wrong content outranks a failure that the agent can see, and both outrank cost", () => {
  const ranks = (...names) => names.map((cause) => traitsOf(cause).rank);
  const wrongContent = ranks("cut_on_entry", "swapped", "lost_history", "evicted");
  const failures = ranks("output_limit", "rate_limited", "tool_failed");
  expect(Math.min(...wrongContent)).toBeGreaterThan(Math.max(...failures));
  expect(Math.min(...failures)).toBeGreaterThan(Math.max(...ranks("tool_order", "nearly_full")));
});

test("a fault is one finding for each tool only if its cause says so", () => {
  const keys = (cause) => new Set(["read", "write"].map((tool) => causeKey({ cause, evidence: { tool } })));
  expect([keys("cut_on_entry").size, keys("cut_later").size]).toEqual([2, 1]);
});

test.each([
  ["lost_history", { compared_with_step: 1 }, "diff_step_contexts", { step_a: 1, step_b: 3, view: "compact" }],
  ["lost_history", { compared_with_step: 0 }, "diff_step_contexts", { step_a: 0, step_b: 3, view: "compact" }],
  ["cut_on_entry", { tool_call: "t1" }, "read_block", { step_index: 3, path: "tool_call:t1" }],
  ["tool_failed", { tool_call: "t1" }, "read_block", { step_index: 3, path: "tool_error:t1" }],
  ["tool_failed", { path: "messages[2]" }, "get_step_context", { step_index: 3, view: "outline" }],
  ["output_limit", { path: "response" }, "get_step_context", { step_index: 3 }],
  ["tool_order", { compared_with_step: 1 }, "analyze_prompt_cache", {}],
])("%s with the evidence %j leads to %s", (cause, evidence, tool, args) => {
  expect(nextCallOf(cause, evidence)).toEqual({ tool, arguments: { trace_id: "run", ...args } });
});

test("every next call is one that its query accepts, whatever the evidence", () => {
  for (const cause of causes) {
    for (const evidence of [{}, { compared_with_step: 1 }, { tool_call: "t1" }, { path: "response" }]) {
      const call = nextCallOf(cause, evidence);
      expect(queryNamed(call.tool).input.strict().safeParse(call.arguments).error, cause).toBeUndefined();
    }
  }
});

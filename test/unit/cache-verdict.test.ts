// The worked example at the top of worker/analysis/cache/verdict.ts.
import { expect, test } from "vitest";
import { judgeCache } from "../../worker/analysis/cache/verdict.ts";
import { ContextReader } from "../../worker/analysis/context/context.ts";
import { align } from "../../worker/analysis/diff/align.ts";
import { parseRequest } from "../../worker/formats/parse.ts";
import { UNKNOWN_USAGE } from "../../worker/formats/usage.ts";
import { assistant, CHAT_URL, system, user } from "../support/chat.ts";

const ESTIMATES = [1000, 2000, 1500, 500];

function contextOf(clock, ...turns) {
  const messages = [system("a".repeat(2000) + clock + "b".repeat(5992)), user("The history."), ...turns];
  const body = { model: "gpt-4o", tools: [{ type: "function", function: { name: "read" } }], messages };
  const context = new ContextReader().read(parseRequest(Buffer.from(JSON.stringify(body)), CHAT_URL));
  return { ...context, blocks: context.blocks.map((block, index) => ({ ...block, tokens: ESTIMATES[index] })) };
}

test.each([
  { cacheRead: 1792, report: "confirmed", rebilled: 3606 },
  { cacheRead: 5120, report: "contradicted", rebilled: 0 },
  { cacheRead: null, report: "not_reported", rebilled: 3598 },
])("a clock in the system prompt is $report when the provider read $cacheRead", ({ cacheRead, report, rebilled }) => {
  const earlier = contextOf("10:59:59");
  const later = contextOf("21:00:00", assistant("The new turn."));
  const parent = {
    index: 0,
    summary: { at: 0, usage: UNKNOWN_USAGE },
    context: earlier,
    relation: "continuation",
    alignment: align(earlier.blocks, later.blocks),
  };
  expect(judgeCache(parent, later, 1000, { ...UNKNOWN_USAGE, prompt: 6000, cacheRead })).toMatchObject({
    changes: [{ kind: "system_changed", offset: 2000, volatile: true, tokens: 3598 }],
    stable: 1800,
    miss: undefined,
    report,
    rebilled,
  });
});

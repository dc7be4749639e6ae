import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, user } from "../support/chat.ts";
import { useCli } from "../support/cli.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const cli = useCli(service);

const REQUIRED = {
  steps: { request: "{}" },
  tool_calls: { tool_name: "read" },
  tags: { label: "rule", texts: ["Be kind"] },
  gaps: { started_at: 1_796_115_600 },
};
const recordOf = (list, fields) => ({ trace_id: newId(), ...REQUIRED[list], ...fields });

test.each([
  ["tool_calls", "result", "result_as_returned"],
  ["tool_calls", "args", "args_raw"],
  ["tool_calls", "output", "result_as_returned"],
  ["tool_calls", "call_id", "tool_call_id"],
  ["steps", "output", "response"],
  ["steps", "agentName", "agent_name"],
  ["steps", "repsonse", "response"],
  ["steps", "timestamp", "started_at"],
  ["tags", "text", "texts"],
  ["gaps", "end", "ended_at"],
  ["gaps", "weather", undefined],
  ["steps", "constructor", undefined],
])("in %s, %s is named once, with %s as the likely field", async (list, name, likely) => {
  const records = [recordOf(list, { [name]: 1 }), recordOf(list, { [name]: 2 })];
  expect(await service.post({ [list]: records })).toEqual({
    status: 200,
    accepted: 2,
    rejected: [],
    warnings: [`The unknown field "${name}" in ${list} was ignored.${likely ? ` Did you mean ${likely}?` : ""}`],
  });
});

test("so is a field inside one of our objects, or of a rejected record, but none that is null or the sender's own", async () => {
  const steps = [
    recordOf("steps", { response_omitted: { reason: "large", hash: "abc" }, metadata: { mine: 1 }, extra: null }),
    { traceId: "a", request: { mine: 1 } },
    "no record",
  ];
  expect((await service.post({ steps })).warnings).toEqual([
    'The unknown field "hash" in steps[].response_omitted was ignored. Did you mean sha256?',
    'The unknown field "traceId" in steps was ignored. Did you mean trace_id?',
  ]);
});

test("warnings are few and short, whatever is posted", async () => {
  const fields = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`${at}${"x".repeat(200)}`, 1]));
  const { warnings } = await service.post({ steps: [recordOf("steps", fields)] });
  expect([warnings.length, warnings.at(-1)]).toEqual([21, "More unknown fields were ignored."]);
  expect(warnings.join("").length).toBeLessThan(2500);
});

test("an import shows them, over HTTP and in the CLI", async () => {
  const trace_id = newId();
  await service.store(new Run(trace_id).step([user("Hi")], assistant("Hello")).tool("read", {}, "text").batch);
  const file = (await service.exportParts(trace_id)).join("").replace('"result_as_returned"', '"result"');
  const warning = 'The unknown field "result" in tool_calls was ignored. Did you mean result_as_returned?';
  expect((await service.json("/v1/import", { method: "POST", body: file })).warnings).toEqual([warning]);
  const { out } = await cli.run(["import", "-"], { input: file });
  expect(out.replaceAll(/\s+/g, " ")).toContain(warning);
});

test.each([
  ["under a wrong name", { result: prose(1, 900) }, true],
  ["omitted", { result_omitted: { reason: "large" } }, true],
  ["there", { result_as_returned: prose(1, 300) }, false],
  ["an error", { error: "No such file" }, false],
])("a tool call whose result is %s", async (_, fields, isUnchecked) => {
  const [ask, call] = [user("Read it"), calls(["c", "read", {}])];
  const run = new Run(newId())
    .step([ask], call)
    .tool("read", {}, undefined, fields)
    .step([ask, call, result("c", prose(1, 300))], assistant("Done"));
  await service.store(run.batch);
  const { not_checked = [] } = await service.call("explain_trace", { trace_id: run.id });
  expect(not_checked.filter((sentence) => sentence.includes("1 tool result"))).toHaveLength(isUnchecked ? 1 : 0);
});

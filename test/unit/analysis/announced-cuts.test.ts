import { expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, prose, Run, user } from "../../support/chat.ts";
import { exchange, FORMATS, returned, toolRun } from "../../support/formats.ts";

const LOG = prose("log", 600);
const ran = (output, record) => toolRun("bash", { command: "cat log" }, output, record);

test.each([
  "…125955 chars truncated…",
  "... [2,591 lines omitted] ...",
  "[truncated]",
  "...output truncated...",
  "<response clipped><NOTE>Only part of this file is shown.</NOTE>",
  "..._This content has been truncated to stay below 20000 characters_...",
  "Output too large (132KB). Full output saved to: /tmp/out.txt",
  "File content (31000 tokens) exceeds maximum allowed tokens (25000).",
  "[output truncated: showing last ~2000 of ~33989 tokens]",
  "(Output capped at 50 KB. Use offset=900 to continue.)",
  "[Showing lines 1601-2600 of 2600 (50.0KB limit). Full output: /tmp/out.log]",
  "(Showing lines 1-2000 of 2600. Use offset=2001 to continue.)",
  "(Results are truncated. Consider a narrower pattern.)",
  "... 40 more items",
])("%s is a cut, in plain text and inside JSON", async (marker) => {
  const text = `${LOG}\n${marker}\n${LOG}`;
  for (const output of [text, JSON.stringify({ output: text })]) {
    const alarms = await alarmsIn(ran(output));
    expect(alarms).toMatchObject([{ type: "truncation", severity: "low", step_index: 1, evidence: { tool: "bash" } }]);
    expect(alarms[0].evidence.after).toContain(marker.slice(0, 20));
  }
});

test.each(Object.entries(FORMATS))("a marker is found in %s", async (_name, format) => {
  const run = exchange(format, { output: `${LOG}... [truncated]` });
  expect(await alarmsIn(run)).toMatchObject([{ type: "truncation", severity: "low", step_index: 1 }]);
});

test("a marker is found in the message that answers a command in text", async () => {
  const opening = [user("Find the fault in the log."), assistant("```bash\ncat log\n```")];
  const run = new Run().step(opening.slice(0, 1), opening[1]);
  run.step([...opening, user(`${LOG}\n[300 lines omitted]`)], assistant("It is the disk."));
  expect(await alarmsIn(run)).toMatchObject([{ type: "truncation", step_index: 1 }]);
});

test.each([
  ["a marker that the tool's record has too", ran(`${LOG} [truncated]`, returned(`${LOG} [truncated]`))],
  ["a range that is the whole", ran(`@@ lines 1-85 of 85 @@\n${LOG}`)],
  [
    "a range that the model asked for",
    toolRun("read", { offset: 40, limit: 20 }, `Showing lines 40-60 of 900\n${LOG}`),
  ],
  ["code that writes a marker", ran('function clip(text) {\n  return text.slice(0, 99) + "... [truncated]";\n}')],
  ["a template that writes one", ran("  value: `${text.slice(0, 99)}\\n...[truncated]`,\n  kind: 1")],
  ["a test of a marker", ran("    assert clip(log).endswith('[500 lines omitted]')\n    assert done")],
  ["prose about cutting", ran("The table is truncated nightly, since the log is too large for the disk.")],
  ["a traceback's lines", ran("The fault is in lines 10-20 of 3 files.")],
  ["a user's own words", new Run().step([user("Why does my log end in [truncated]?")], assistant("It has a limit."))],
])("%s is no cut", async (_name, run) => {
  expect(await alarmsIn(run)).toEqual([]);
});

import { describe, expect, test } from "vitest";
import { alarmsIn } from "../../support/analyse.ts";
import { assistant, calls, result, Run, schema, system, user } from "../../support/chat.ts";
import { exchange, FORMATS, returned, toolRun } from "../../support/formats.ts";

const ask = user("What is the weather in Oslo?");
const offering = (...tools) => ({ params: { tools } });
const WEATHER = offering(schema("weather"));
const replying = (text) => new Run().step([ask], assistant(text), WEATHER);
const TAGGED = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>';

describe("a call written as text", () => {
  test.each([
    TAGGED,
    '{"name": "weather", "parameters": {"city": "Oslo"}}',
    'Let me check.\n```json\n{\n  "name": "weather",\n  "arguments": {}\n}\n```',
    '<function=weather>{"city": "Oslo"}</function>',
    '<invoke name="weather"><parameter name="city">Oslo</parameter></invoke>',
    '[TOOL_CALLS]weather{"city": "Oslo"}',
    '```tool_code\nprint(default_api.weather(city="Oslo"))\n```',
    '[weather(city="Oslo")]',
    "<weather>\n<city>Oslo</city>\n</weather>",
  ])("is found in the form %s", async (text) => {
    expect(await alarmsIn(replying(text))).toMatchObject([
      { type: "unrun_tool_call", severity: "high", step_index: 0, evidence: { tool: "weather" } },
    ]);
  });

  test.each(Object.entries(FORMATS))("is found in %s", async (_name, format) => {
    expect(await alarmsIn(exchange(format, { answer: TAGGED }))).toMatchObject([
      { type: "unrun_tool_call", step_index: 1 },
    ]);
  });

  test.each([
    ["named in prose", replying('I can call `weather(city="Oslo")` if you like.')],
    ["shown as an example", replying(`A call would look like this:\n${TAGGED}`)],
    ["part of a program", replying('```python\nweather(city="Oslo")\n```')],
    ["to no tool", replying('{"name": "Oslo", "parameters": {"rain": true}}')],
    ["recorded as run", replying(TAGGED).tool("weather", { city: "Oslo" }, "Rain.")],
    [
      "answered",
      replying(TAGGED).step([ask, assistant(TAGGED), user("Observation: rain")], assistant("Rain."), WEATHER),
    ],
  ])("is no fault if it is %s", async (_name, run) => {
    expect(await alarmsIn(run)).toEqual([]);
  });

  test("did little harm if the model was asked again and made it properly", async () => {
    const again = [ask, assistant(TAGGED), user("Please use the tool interface.")];
    const run = replying(TAGGED).step(again, calls(["c1", "weather", { city: "Oslo" }]), WEATHER);
    expect(await alarmsIn(run)).toMatchObject([{ type: "unrun_tool_call", severity: "low" }]);
  });

  test("to a tool that only the prompt describes is a fault if the model goes on and no result comes", async () => {
    const opening = [system("Tools:\nset_lights(on: bool) - switches the lights"), user("Lights off, please.")];
    const then = (text, next) =>
      alarmsIn(
        new Run().step(opening, assistant(text)).step([...opening, assistant(text), user(next)], assistant("I see.")),
      );
    const claim = "set_lights(on=False) I have switched the lights off.";
    expect(await then(claim, "They are still on.")).toMatchObject([{ type: "unrun_tool_call", step_index: 0 }]);
    expect(await then(claim, "Tool result: off")).toEqual([]);
    expect(await then("set_lights(on=False)", "The lights are off.")).toEqual([]);
  });
});

describe("a call to a tool that was not offered", () => {
  const call = calls(["c1", "forecast", { city: "Oslo" }]);
  const answered = (text, tools = WEATHER) =>
    new Run().step([ask], call, tools).step([ask, call, result("c1", text)], assistant("Sorry."), tools);

  test("is found, and names the tool in the evidence", async () => {
    expect(await alarmsIn(answered("Error: unknown tool"))).toMatchObject([
      { type: "unrun_tool_call", severity: "medium", step_index: 0, evidence: { tool: "forecast" } },
    ]);
  });

  test.each([
    ["the program ran it all the same", answered("Rain tomorrow.")],
    [
      "it is the last call, and the program ran it before",
      answered("Rain.").step(
        [ask, call, result("c1", "Rain."), assistant("Sorry."), user("And in Bergen?")],
        calls(["c2", "forecast", { city: "Bergen" }]),
        WEATHER,
      ),
    ],
    ["no tools were captured", new Run().step([ask], call)],
    [
      "a namespace holds it",
      new Run().step([ask], call, offering({ type: "namespace", name: "sky", tools: [{ name: "forecast" }] })),
    ],
    [
      "it is deferred",
      new Run().step([ask], call, offering(schema("weather"), { ...schema("forecast"), defer_loading: true })),
    ],
  ])("is no fault if %s", async (_name, run) => {
    expect(await alarmsIn(run)).toEqual([]);
  });
});

describe("part of an MCP result", () => {
  const text = (words) => ({ type: "text", text: words });
  const picture = { type: "image", mimeType: "image/png", data: "iVBORw0KGgoAAAANSUhEUg" };
  const rows = {
    boats: [
      { name: "Skua", leaves: "09:00" },
      { name: "Tern", leaves: "11:30" },
    ],
  };
  const sent = (output, value) => alarmsIn(toolRun("boats", {}, output, returned(value)));

  test.each([
    ["a picture", { content: [text("Found 2 boats."), picture] }, /picture/],
    ["a link", { content: [text("Found 2 boats."), { type: "resource_link", uri: "file:///boats.csv" }] }, /link/],
    ["structured content", { content: [text("Found 2 boats.")], structuredContent: rows }, /structured/],
  ])("is lost if it is %s that the request lacks", async (_name, value, detail) => {
    expect(await sent("Found 2 boats.", value)).toMatchObject([
      { type: "dropped_message", step_index: 1, detail: expect.stringMatching(detail) },
    ]);
  });

  test("is lost if it is text that says more than the structured content, which alone was sent", async () => {
    const warning =
      "Gale warning: harbour staff expect cancellations after noon, so book early crossings or rebook free.";
    expect(await sent(JSON.stringify(rows), { content: [text(warning)], structuredContent: rows })).toMatchObject([
      { cause: "part_not_sent", evidence: { before: warning } },
    ]);
  });

  test("is not lost if the text repeats it, or it was sent, or it is for the user", async () => {
    const words = "Skua leaves at 09:00 and Tern at 11:30.";
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${picture.data}` } };
    expect(await sent(words, { content: [text(words)], structuredContent: rows })).toEqual([]);
    expect(await sent(JSON.stringify(rows), { content: [text("Found 2.")], structuredContent: rows })).toEqual([]);
    expect(await sent([text(words), image], { content: [text(words), picture] })).toEqual([]);
    expect(await sent(words, { content: [text(words), { ...picture, annotations: { audience: ["user"] } }] })).toEqual(
      [],
    );
  });
});

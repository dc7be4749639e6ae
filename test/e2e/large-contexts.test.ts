import { expect, test } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";
import { htmlParts } from "../support/viewer.ts";

const service = useService();

async function stored(messages) {
  const run = new Run(newId()).step(messages, assistant("Done"));
  await service.store(run.batch);
  return { trace_id: run.id, step_index: 0 };
}

test.each([
  [100, false],
  [200, true],
])("%i messages of 20 KB are all assessed, and a note says if they were shortened", async (count, isShortened) => {
  const texts = Array.from({ length: count / 2 }, (_, at) => prose(at, 20_000));
  const answer = await service.call("assess_context", await stored([...texts, ...texts].map(user)));
  expect(answer.scores.density).toBeCloseTo(0.5, 1);
  expect(/each message is scored on [\d,]+ characters/.test(JSON.stringify(answer))).toBe(isShortened);
});

test.each([
  ["messages", (count) => Array.from({ length: count }, (_, at) => user(`m${at}`))],
  ["parts", (count) => [user(Array.from({ length: count }, (_, at) => ({ type: "text", text: `p${at}` })))]],
])("a request of over 25,000 %s is stored and readable raw, and says why it is not analysed", async (_, messagesOf) => {
  expect(await service.call("assess_context", await stored(messagesOf(25_000)))).toHaveProperty("composite");
  const step = await stored(messagesOf(25_001));
  await expect(service.call("assess_context", step)).rejects.toThrow("more than 25,000 messages or blocks");
  expect(JSON.parse(await service.bytes(step.trace_id, 0)).messages).toEqual(messagesOf(25_001));
});

test.each([5000, 5001])(
  "an HTML export lists 5,000 of a step's %i blocks, and says if there are more",
  async (count) => {
    const { trace_id } = await stored(Array.from({ length: count }, (_, at) => user(`m${at}.`)));
    const html = (await htmlParts(service, trace_id)).join("");
    expect(html.match(/class="muted path"/g)).toHaveLength(5000);
    expect(html).toContain(`m${count - 1}.`);
    expect(html.includes("first 5,000 blocks")).toBe(count > 5000);
  },
);

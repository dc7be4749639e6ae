import { expect, test } from "vitest";
import { assistant, prose, Run, user } from "../support/chat.ts";
import { newId, useService } from "../support/service.ts";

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

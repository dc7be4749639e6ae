import { expect, test } from "vitest";
import { prose, system } from "../support/chat.ts";
import { loop } from "../support/loop.ts";
import { useService } from "../support/service.ts";

const service = useService();

test("a changing timestamp in a 20 KB system prompt, over 50 steps", async () => {
  const prompt = prose("rules", 20_000);
  const times = [];
  for (let round = 0; round < 7; round++) {
    const run = loop({
      turns: 50,
      send: (messages, turn) => messages.with(0, system(`It is ${1e9 + turn}. ${prompt}`)),
    });
    await service.store(run.batch);
    const start = performance.now();
    const answer = await service.call("analyze_prompt_cache", { trace_id: run.id });
    times.push(Math.round(performance.now() - start));
    expect(answer.break_count).toBe(49);
  }
  console.log(
    `First analysis and answer, over MCP: ${times[0]} ms cold, median ${times.toSorted((a, b) => a - b)[3]} ms.`,
  );
});

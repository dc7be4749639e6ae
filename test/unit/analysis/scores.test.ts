// A stored step's scores agree with its findings.
import { expect, test } from "vitest";
import { analyse } from "../../support/analyse.ts";
import { Run } from "../../support/chat.ts";
import { loop } from "../../support/loop.ts";
import { RULES, shopChat, TASK, TURNS } from "../../support/shop-chat.ts";

const assess = async (run) => (await analyse(run.batch)).assess();
const warnings = ({ patterns }) => patterns.filter(({ severity }) => severity !== "watch").map(({ name }) => name);

test("a chat that changes its subject with each question is healthy", async () => {
  expect(await assess(shopChat())).toMatchObject({ composite: 1, patterns: [] });
});

test("the same chat raises no warning when only its last call was captured", async () => {
  const assessed = await assess(new Run().step([RULES, ...TURNS.flat().slice(0, -1)], TURNS.at(-1)[1]));
  expect(assessed.patterns).toMatchObject([{ name: "fracture", severity: "watch" }]);
});

test("a lost history scores below a window that keeps the task, and that below the whole chat", async () => {
  const trimmed = await assess(shopChat({ send: (messages) => [RULES, TASK, ...messages.slice(2).slice(-3)] }));
  const lost = await assess(shopChat({ send: (messages, turn) => (turn < 2 ? messages : [RULES, messages.at(-1)]) }));
  expect(trimmed.composite).toBeLessThan(1);
  expect(lost.composite).toBeLessThan(trimmed.composite);
  expect([warnings(trimmed), warnings(lost)]).toEqual([[], ["collapse"]]);
});

test("a result that was cut on its way in lowers continuity, though no request ever had it", async () => {
  const cut = await assess(loop({ insert: (text, turn) => (turn === 2 ? text.slice(0, 200) : text) }));
  expect(cut.scores.continuity).toBeLessThan(0.5);
  expect((await assess(loop())).scores.continuity).toBe(1);
});

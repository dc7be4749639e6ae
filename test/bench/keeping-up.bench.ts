// Whether analysis keeps up with ingest when nobody asks, through the local queue with its real delays. Then the cost of
// searching what was stored.
import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { expect, test } from "vitest";
import { assistant, calls, prose, result, Run, START, system, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { report, scaled, timed } from "../support/measure.ts";
import { useService, WITH_QUEUE } from "../support/service.ts";

const CHATS = scaled(20_000);
const TURNS = 3;
const RUNS = 3;
const RUN_STEPS = scaled(1000);
const CLIENTS = 8;
const RULES = system(prose("rules", 1000));
const NEEDLE = "allergic to peanuts";

const service = useService(WITH_QUEUE);

/** One post for the whole chat, which is the least time that posting can take, and so the hardest case for the ratio. */
function postChat(number) {
  const [run, encode, history] = [new Run(`chat-${number}`, START + number * 100), deltaEncoder(), [RULES]];
  for (let turn = 0; turn < TURNS; turn++) {
    const isSought = number % 1000 === 500 && turn === 1;
    const reply = assistant(prose(`reply ${number} ${turn}`, 300));
    history.push(user(isSought ? `I am ${NEEDLE}.` : prose(`${number} ${turn}`, 150)));
    run.step(history, reply, {
      agent_name: `agent-${number % 7}`,
      metadata: { kind: "chat", customer: `c_${number % 500}` },
    });
    history.push(reply);
  }
  return service.store({ steps: run.steps.map((step) => encode(step)) });
}

/** A tool loop that keeps its whole history, posted a step at a time. */
async function postRun(number) {
  const [run, encode, history] = [new Run(`run-${number}`), deltaEncoder(), [RULES, user(prose(`task ${number}`))]];
  for (let turn = 0; turn < RUN_STEPS; turn++) {
    const [call, output] = [calls([`c${turn}`, "read", { turn }]), prose(`${number} ${turn}`, 200)];
    const step = run.step(history, call, { agent_name: "long" }).steps.pop();
    await service.store({ steps: [encode({ ...step, step_id: `s${turn}` })], tool_calls: run.tool_calls.slice(-1) });
    run.tool("read", { turn }, output);
    history.push(call, result(`c${turn}`, output));
  }
}

/** This asks D1 itself, since a query of the service would analyse. */
const waiting = () => service.db.prepare("SELECT count(*) AS n FROM chores WHERE task = 'analyse'").first("n");

test("short chats and long runs are analysed with no query", { timeout: 3_600_000 }, async () => {
  const numbers = (length) => Array.from({ length }, (_, number) => number);
  const posting = await timed(() =>
    Promise.all([pMap(numbers(CHATS), postChat, { concurrency: CLIENTS }), ...numbers(RUNS).map(postRun)]),
  );
  const waitingAtEnd = await waiting();
  // No cron trigger runs, so a message that went missing would leave this waiting.
  const afterwards = await timed(async () => {
    while ((await waiting()) > 0) await sleep(250);
  });
  const { messages } = await service.counts();
  report(`${CHATS} chats of ${TURNS} steps, and ${RUNS} runs of ${RUN_STEPS}`, [
    ["posting, s", posting / 1000],
    ["traces waiting when posting ended", waitingAtEnd],
    ["from the last post to the last analysis, s, of which up to 31 are the queue's fixed delay", afterwards / 1000],
    ["from the first post to the last analysis, times the posting", (posting + afterwards) / posting, 2],
    ["queue messages", messages],
  ]);
  const analysed = "SELECT count(*) AS n FROM traces WHERE changed_from IS NULL AND analysis_version IS NOT NULL";
  expect(await service.db.prepare(analysed).first("n")).toBe(CHATS + RUNS);
});

test.each([
  ["the chats", { metadata: { kind: "chat" } }, CHATS],
  ["the chats and the runs", {}, CHATS + RUNS],
])("searching %s", async (title, filter, traces) => {
  await service.counts();
  let pages;
  const time = await timed(async () => (pages = await service.pages("search_context", { query: NEEDLE, ...filter })));
  const searched = pages.reduce((sum, page) => sum + page.traces_searched, 0);
  report(`Searching ${title}, ${searched} traces`, [
    ["calls", pages.length],
    ["most traces in one call", Math.max(...pages.map((page) => page.traces_searched))],
    ["D1 queries", (await service.counts()).queries],
    ["s", time / 1000],
  ]);
  expect([searched, pages.flatMap((page) => page.matches).length]).toEqual([traces, Math.round(CHATS / 1000)]);
});

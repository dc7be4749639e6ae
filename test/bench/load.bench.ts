import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { assistant, prose, Run, system, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { median, report, timed } from "../support/measure.ts";
import { config, newId, useService } from "../support/service.ts";

const [CLIENTS, STEPS, ROUNDS] = [32, 40, 3];

const ONE_INSERT = `export default {
  async fetch(request, { DB }) {
    await DB.prepare("INSERT INTO posts (body) VALUES (?)").bind(await request.arrayBuffer()).run();
    return Response.json({ accepted: 1 });
  },
};`;
const plain = { name: "plain", modules: true, script: ONE_INSERT, compatibilityDate: config.compatibility_date };
const service = useService({ workers: [{ ...plain, d1Databases: { DB: "plain" }, routes: ["*/plain"] }] });

/** One conversation, as the gzipped posts of an SDK that flushes after each call. */
function conversation() {
  const [run, encode, messages] = [new Run(newId()), deltaEncoder(), [system(prose("rules", 4000))]];
  for (let turn = 0; turn < STEPS; turn++) {
    const reply = assistant(prose(`${run.id} ${turn}`, 500));
    run.step([...messages, user(prose(turn, 1000))], reply, { agent_name: "load", metadata: { customer: run.id } });
    messages.push(user(prose(turn, 1000)), reply);
  }
  return { run, posts: run.steps.map((step) => gzipSync(JSON.stringify({ steps: [encode(step)] }))) };
}

async function rateOf(path, key, clients) {
  const send = async ({ posts }) => {
    for (const body of posts) {
      const reply = await service.json(path, { key, method: "POST", body, headers: { "content-encoding": "gzip" } });
      expect(reply.accepted).toBe(1);
    }
  };
  return (1000 * CLIENTS * STEPS) / (await timed(() => Promise.all(clients.map(send))));
}

test("sustained ingest from 32 clients, beside one D1 insert a request", async () => {
  const { key } = await service.newKey("ingest");
  await (await service.mf.getD1Database("DB", "plain")).exec("CREATE TABLE posts (id INTEGER PRIMARY KEY, body BLOB)");
  const [ours, theirs] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    const clients = Array.from({ length: CLIENTS }, conversation);
    theirs.push(await rateOf("/plain", key, clients));
    ours.push(await rateOf("/v1/steps", key, clients));
    for (const { run } of clients) {
      expect((await service.json(`/v1/traces/${run.id}`)).step_count).toBe(STEPS);
      expect((await service.bytes(run.id, STEPS - 1)).toString()).toBe(run.steps.at(-1).request);
    }
  }
  report(`Posts a second from ${CLIENTS} clients, median of ${ROUNDS} rounds`, [
    ["ctxtrail", median(ours)],
    ["one insert", median(theirs)],
    ["times slower", median(theirs) / median(ours), 4],
  ]);
});

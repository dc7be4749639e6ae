// Each race is staged at every point at which it can happen: before each storage call of the request that loses it.
import { beforeAll, expect, test } from "vitest";
import { assistant, calls, prose, result, Run, START, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { readerOf } from "../support/readings.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
let read;
beforeAll(async () => {
  read = await readerOf(service);
});

async function atEveryPoint(race) {
  for (let before = 1; ; before++) {
    await service.counts();
    await race((...made) => ({ interruption: JSON.stringify({ before, calls: made }) }));
    if ((await service.counts()).interruptions === 0) return expect(before).toBeGreaterThan(1);
  }
}

/** Three steps in a chain, with content in R2. */
function shortRun() {
  const [ask, call] = [user(prose("task", 12_000)), calls(["c", "read", {}])];
  const history = [ask, call, result("c", "cut")];
  return new Run(newId())
    .step([ask], call)
    .tool("read", {}, "cut off here")
    .step(history, assistant("Done"))
    .step([...history, assistant("Done"), user("More")], assistant("No"));
}

const posting = (batch) => ({ method: "POST", path: "/v1/steps", body: JSON.stringify(batch) });
const erasing = ({ id }) => ({ method: "DELETE", path: `/v1/traces/${id}` });

test.each(["/v1/traces/ID/steps/2/request", "/v1/traces/ID/export", "/v1/snapshots/normalize?trace_id=ID"])(
  "%s is answered, or not found, if the trace is erased meanwhile",
  (path) =>
    atEveryPoint(async (interruption) => {
      const run = shortRun();
      await service.store(run.batch);
      const { status, text } = await read(path.replaceAll("ID", run.id), interruption(erasing(run)));
      expect([200, 404], text.slice(-300)).toContain(status);
    }),
);

test.each(["/v1/snapshots/normalize?trace_id=ID"])("%s is answered if steps arrive meanwhile", (path) =>
  atEveryPoint(async (interruption) => {
    const run = shortRun();
    await service.store(run.batch);
    const others = [START - 1000, START + 3500, START + 60_000].map((started_at) => ({
      trace_id: run.id,
      started_at,
      request: { model: "gpt-4o", messages: [user("Late")] },
      response: "{}",
    }));
    const { status, text } = await read(path.replaceAll("ID", run.id), interruption(posting({ steps: others })));
    expect(status, text.slice(-300)).toBe(200);
  }),
);

test("a late step that arrives while analysis resumes makes no step count twice", () =>
  atEveryPoint(async (interruption) => {
    const run = shortRun();
    const path = `/v1/traces/${run.id}`;
    await service.store({ ...run.batch, steps: run.steps.slice(0, 2) });
    await service.json(path);
    await service.store({ steps: run.steps.slice(2) });
    const late = { trace_id: run.id, started_at: START - 1000, request: { model: "gpt-4o", messages: [user("Late")] } };
    const before = interruption(posting({ steps: [{ ...late, response: "{}" }] }));
    const raced = await service.json(path, { headers: before });
    const ids = raced.steps.map((step) => step.step_id);
    expect(ids).toEqual([...new Set(ids)]);
    expect(raced.total_tokens).toBe((await service.json(path)).total_tokens);
  }));

test("a search of the project is answered if one of its traces is erased meanwhile", async () => {
  const inOwn = { "ctxtrail-project": "searched" };
  await service.send("POST", "/v1/projects", { name: "searched" });
  await atEveryPoint(async (interruption) => {
    const run = shortRun();
    await service.store(run.batch, { headers: inOwn });
    const erasure = { method: "DELETE", path: `/v1/traces/${run.id}?project=searched` };
    const answer = await service.json("/v1/search?query=Done", { headers: { ...inOwn, ...interruption(erasure) } });
    expect([answer.status, answer.damaged_traces]).toEqual([200, undefined]);
  });
});

test("a post that meets its trace's expiry starts the trace again, and one that meets its erasure is refused", async () => {
  await service.send("POST", "/v1/projects", { name: "brief", retention_days: 1 });
  const inBrief = { "ctxtrail-project": "brief" };
  await atEveryPoint(async (interruption) => {
    const run = shortRun();
    await service.store({ steps: [run.steps[0]] }, { headers: inBrief });
    await service.db.prepare("UPDATE traces SET received_at = 0, updated_at = 0 WHERE trace_id = ?").bind(run.id).run();
    await service.store({ steps: [run.steps[1]] }, { headers: { ...inBrief, ...interruption("cron") } });
    expect((await service.bytes(run.id, "s1", "request", { headers: inBrief })).toString()).toBe(run.steps[1].request);
  });
  await atEveryPoint(async (interruption) => {
    const run = shortRun();
    await service.store({ steps: [run.steps[0]] });
    const steps = run.steps.slice(1).map(deltaEncoder());
    const { rejected } = await service.post({ steps }, { headers: interruption(erasing(run)) });
    const isKept = (await service.json(`/v1/traces/${run.id}`)).status === 200;
    expect(rejected.map((each) => each.code)).toEqual(isKept ? [] : ["erased", "erased"]);
  });
});

// Damage stays where it is, and what can be put right is.
import { createHash } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { assistant, prose, Run, START, system, user } from "../support/chat.ts";
import { deltaEncoder } from "../support/deltas.ts";
import { pathReadings, readerOf } from "../support/readings.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
let read;
beforeAll(async () => {
  read = await readerOf(service);
});

const ID_SPAN = 2 ** 20;
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const sql = (text, ...values) => service.db.prepare(text).bind(...values);
const firstRowOf = async (id) => ID_SPAN * (await sql("SELECT id FROM traces WHERE trace_id = ?", id).first("id"));

/** Damages what a trace's nth post stored. Gives a function that restores it. */
async function damagePost(id, n) {
  const row = (await firstRowOf(id)) + n;
  const sound = await sql("SELECT hex(data) AS data FROM packs WHERE id = ?", row).first("data");
  await sql("UPDATE packs SET data = x'00' WHERE id = ?", row).run();
  return () => sql("UPDATE packs SET data = unhex(?) WHERE id = ?", sound, row).run();
}

/** `promptAt` gives each step's system prompt. */
function conversation(length, promptAt = () => "Be brief.") {
  const run = new Run(newId());
  const history = [];
  for (let turn = 0; turn < length; turn++) {
    const reply = assistant(prose(`reply ${turn}`, 60));
    history.push(user(prose(turn, 200)));
    run.step([system(promptAt(turn)), ...history], reply);
    history.push(reply);
  }
  return run;
}

describe("a damaged tag or gap", () => {
  const RULES = ["Never refund a gift card.", "Always answer in French."];
  const tagOf = ({ id }, rule) => ({ tags: [{ trace_id: id, label: `rule ${rule}`, texts: [RULES[rule]] }] });
  const evictedIn = async ({ id }) =>
    (await service.findings(id)).filter(({ type }) => type === "tagged_eviction").map(({ evidence }) => evidence.tag);

  test("leaves the trace readable and the project analysed, and is reported", async () => {
    const run = conversation(3, (turn) => (turn < 2 ? RULES[0] : "Be brief."));
    await service.store({ ...tagOf(run, 0), gaps: [{ trace_id: run.id, started_at: START, ended_at: START + 1 }] });
    await service.store(run.batch);
    const restore = await damagePost(run.id, 0);

    const readings = [];
    for (const path of pathReadings(run.id, 1)) readings.push(await read(path));
    // An export is whole or is refused.
    expect(readings.filter(({ path, status }) => status !== 200 && !path.includes("/export"))).toEqual([]);
    expect(await service.call("list_traces", { has_anomalies: true })).not.toHaveProperty("analysis");
    const { tags, gaps } = await service.call("get_trace", { trace_id: run.id });
    expect([tags, gaps]).toEqual([[{ damaged: true }], [{ started_at: new Date(START).toISOString(), damaged: true }]]);
    const { not_checked } = await service.call("explain_trace", { trace_id: run.id });
    expect(not_checked.join()).toMatch(/1 tag whose stored content fails/);
    expect(not_checked.join()).toMatch(/after records that are missing/);
    expect((await service.call("plan_eviction", { trace_id: run.id })).notes.join()).toMatch(/counts as untagged/);
    expect((await read(`/v1/traces/${run.id}/check?no_tagged_eviction=true`)).text).toMatch(/unmeasured/);

    await restore();
    expect(await evictedIn(run)).toEqual(["rule 0"]);
  });

  test.each([0, 1])("is not taken for another when tag %i is damaged while the trace grows", async (damaged) => {
    const run = conversation(3, (turn) => (turn < 2 ? RULES.join(" ") : "Be brief."));
    for (const batch of [tagOf(run, 0), tagOf(run, 1), { steps: run.steps.slice(0, 2) }]) await service.store(batch);
    expect(await evictedIn(run)).toEqual([]);
    const restore = await damagePost(run.id, damaged);
    await service.store({ steps: run.steps.slice(2) });
    expect(await evictedIn(run)).toEqual([`rule ${1 - damaged}`]);
    await restore();
    expect(new Set(await evictedIn(run))).toEqual(new Set(["rule 0", "rule 1"]));
  });
});

describe("damaged analysis", () => {
  const run = conversation(70).tool("search", {}, "unused", { started_at: START });
  const answers = async () => [
    await service.call("get_step_context", { trace_id: run.id, step_index: 69, view: "outline" }),
    await service.pages("get_trace", { trace_id: run.id }),
    await service.call("explain_trace", { trace_id: run.id }),
  ];
  let sound;
  beforeAll(async () => {
    await service.store(run.batch);
    sound = await answers();
  });

  test.each([
    ["a page is garbled", "UPDATE analysis SET data = x'00' WHERE id = ?", 1],
    ["the trace's summary is garbled", "UPDATE analysis SET data = x'00' WHERE id = ?", ID_SPAN - 1],
    ["the trace's summary is missing", "DELETE FROM analysis WHERE id = ?", ID_SPAN - 1],
    ["the first page is missing", "DELETE FROM analysis WHERE id = ?", 0],
    ["the last page is missing", "DELETE FROM analysis WHERE id = ?", 2],
  ])("is made again, once, when %s", async (_, damage, row) => {
    const { meta } = await sql(damage, (await firstRowOf(run.id)) + row).run();
    expect(meta.changes).toBe(1);
    expect(await answers()).toEqual(sound);
    await service.counts();
    await answers();
    expect((await service.counts()).rowsWritten).toBe(0);
  });
});

describe("a step that is posted again", () => {
  const requestsOf = (run) =>
    Promise.all(run.steps.map((_, index) => service.bytes(run.id, index).then(String, () => "refused")));
  const expectSound = async (run) => {
    expect(await requestsOf(run)).toEqual(run.steps.map((step) => step.request));
    await service.checkParsed(run.id);
  };
  const bare = ({ trace_id, step_id, request }) => ({ trace_id, step_id, request });

  const withDelta = (step, change) => ({ ...step, request_delta: { ...step.request_delta, ...change } });
  const upperCase = (op) => (typeof op === "string" ? op.toUpperCase() : op);
  const withWrongOps = (step) => withDelta(step, { ops: step.request_delta.ops.map(upperCase) });

  test("mends a wrong delta and those that copy from it, and keeps the rest of the step", async () => {
    const run = conversation(3);
    const deltas = run.steps.map(deltaEncoder());
    await service.store({ steps: deltas.with(1, { ...withWrongOps(deltas[1]), metadata: { customer: "c_5" } }) });
    await service.checkParsed(run.id, 2);
    const { not_checked } = await service.call("explain_trace", { trace_id: run.id });
    expect(not_checked.join()).not.toContain("No response is stored");
    expect((await service.post({ steps: [deltas[1]] })).rejected).toMatchObject([
      { code: "missing_base", message: expect.stringContaining("Send the whole request") },
    ]);

    await service.store({ steps: [bare(run.steps[1]), deltas[2]] });
    await expectSound(run);
    const line = (await service.exportParts(run.id))[0].split("\n")[2];
    expect(JSON.parse(line)).toMatchObject({
      url: run.steps[1].url,
      response: run.steps[1].response,
      metadata: { customer: "c_5" },
    });
  });

  test("mends a wrong delta of the same post", async () => {
    const run = conversation(3);
    const deltas = run.steps.map(deltaEncoder());
    await service.store({ steps: [deltas[0], withWrongOps(deltas[1]), run.steps[1], deltas[2]] });
    await expectSound(run);
  });

  test("is not stored whole for being in one post twice", async () => {
    const run = conversation(3);
    await service.store({ steps: [...run.steps, ...run.steps] });
    const trace = (await firstRowOf(run.id)) / ID_SPAN;
    expect(await sql("SELECT max(depth) AS depth FROM steps WHERE trace = ?", trace).first("depth")).toBe(2);
  });

  test("mends a delta with a wrong hash, and another request is still a conflict", async () => {
    const run = conversation(2);
    const deltas = run.steps.map(deltaEncoder());
    await service.store({ steps: [deltas[0], withDelta(deltas[1], { sha256: sha256("wrong") })] });
    const other = await service.post({ steps: [{ ...run.steps[1], request: "{}" }] });
    expect(other.rejected).toMatchObject([{ code: "conflict" }]);
    await service.store({ steps: [run.steps[1]] });
    await expectSound(run);
  });

  test("adds a request that was omitted", async () => {
    const run = conversation(1);
    const { request, ...step } = run.steps[0];
    await service.store({ steps: [{ ...step, request_omitted: { sha256: sha256(request), reason: "large" } }] });
    await service.store(run.batch);
    await expectSound(run);
  });

  test("mends damaged requests and responses, as the error advises, and then changes nothing", async () => {
    const run = conversation(3);
    await service.store(run.batch);
    await damagePost(run.id, 0);
    await service.checkParsed(run.id, 3);
    await expect(service.bytes(run.id, 1)).rejects.toThrow(/posting it again/);
    await service.store(run.batch);
    await expectSound(run);
    expect(String(await service.bytes(run.id, 2, "response"))).toBe(run.steps[2].response);

    await service.counts();
    await service.store(run.batch);
    expect((await service.counts()).rowsWritten).toBe(0);
  });

  test("stays within Cloudflare's limits when a post repeats steps of a thousand traces", async () => {
    const steps = Array.from({ length: 1100 }, (_, at) => ({ trace_id: `many-${at}`, step_id: "s", request: "{}" }));
    await service.store({ steps });
    await service.counts();
    await service.store({ steps });
    expect((await service.counts()).mostQueries).toBeLessThan(400);
  });
});

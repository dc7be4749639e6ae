// RECORD_RELEASE=NAME adds this version to test/releases. A file there never changes once it is released.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { ContextLens } from "../../sdk/src/core/lens/index.ts";
import { IN_SHOP, migrationHash, recordRelease, restoreRelease, sha256, surfaceOf } from "../support/release.ts";
import { migrate, MIGRATIONS, Service } from "../support/service.ts";

const FOLDER = "test/releases";

if (process.env.RECORD_RELEASE) {
  const service = await new Service().start();
  const lines = Object.entries(await recordRelease(service)).map(
    ([name, value]) => `"${name}": ${JSON.stringify(value)}`,
  );
  writeFileSync(`${FOLDER}/${process.env.RECORD_RELEASE}.json`, `{\n${lines.join(",\n")}\n}\n`, { flag: "wx" });
  await service.stop();
}

const releases = readdirSync(FOLDER).map((file) => [file, JSON.parse(readFileSync(`${FOLDER}/${file}`, "utf8"))]);

test("a release holds the newest migration", () => {
  expect(releases.flatMap(([, { migrations }]) => Object.keys(migrations))).toContain(MIGRATIONS.at(-1));
});

describe.each(releases)("%s", (_, release) => {
  const service = new Service();
  const reader = { key: release.key };
  const findings = async (init) =>
    (await service.json("/v1/traces/faulty/anomalies", init)).anomalies.map(
      ({ type, step_index }) => `${type} ${step_index}`,
    );

  beforeAll(async () => {
    await service.start({ migrated: [] });
    const applied = Object.keys(release.migrations);
    await migrate(service.db, applied);
    await restoreRelease(service, release);
    await migrate(
      service.db,
      MIGRATIONS.filter((file) => !applied.includes(file)),
    );
    await service.cron(2 * 86_400_000);
  });
  afterAll(() => service.stop());

  async function expectBytes(steps, init) {
    for (const [trace, step, ...hashes] of steps)
      for (const [at, part] of ["request", "response"].entries())
        if (hashes[at])
          expect(sha256(await service.bytes(trace, step, part, init)).slice(0, 16), `${trace} ${step}`).toBe(
            hashes[at],
          );
  }

  test("its migrations are unchanged, and all that it offered is still offered", async () => {
    for (const [file, hash] of Object.entries(release.migrations)) expect(migrationHash(file), file).toBe(hash);
    const surface = await surfaceOf(service);
    expect(release.surface.filter((line) => !surface.includes(line))).toEqual([]);
  });

  test("its store opens whole, with its key", async () => {
    await expectBytes(release.steps, reader);
    expect(await findings(reader)).toEqual(expect.arrayContaining(["truncation 2", "tagged_eviction 2"]));
    const { traces } = await service.json("/v1/traces?query=c_81&has_anomalies=true", reader);
    expect(traces).toMatchObject([{ trace_id: "faulty", agent_name: "support", metadata: { customer: "c_81" } }]);
    expect(await service.json("/v1/traces/faulty", reader)).toMatchObject({
      step_count: 6,
      tags: [{ label: "task" }],
      gaps: [{ reason: "offline" }],
    });
    expect((await service.json("/v1/traces/odd 語/steps/omitted", reader)).request_omitted.size).toBe(5e7);
    expect((await service.json("/v1/members", IN_SHOP)).members).toMatchObject([{ role: "read-redacted" }]);
    expect((await service.json("/v1/projects", IN_SHOP)).projects).toContainEqual(
      expect.objectContaining({ retention_days: 3650 }),
    );
  });

  test("its traces are in the problems, statistics and prompts, and take feedback", async () => {
    const get = (path) => service.json(`/v1/${path}`, reader);
    await service.store({ feedback: [{ trace_id: "faulty", score: -1 }] }, IN_SHOP);
    const { traces } = await get("traces");
    const { groups } = await get("stats?group_by=metadata.customer&sort_by=steps");
    const steps = traces.reduce((sum, trace) => sum + trace.step_count, 0);
    expect(groups).toMatchObject([
      { key: null, traces: traces.length - 1, steps: steps - 6 },
      { key: "c_81", traces: 1, steps: 6, traces_with_findings: 1, feedback: { negative: 1 } },
    ]);
    const cut = (await get("problems")).problems.find(({ type }) => type === "truncation");
    expect(cut).toMatchObject({ agent_name: "support", traces: 1, example: { trace_id: "faulty", step_index: 2 } });
    for (const filter of [`problem_id=${cut.problem_id}`, "finding_type=truncation", "feedback=negative"])
      expect((await get(`traces?${filter}`)).traces, filter).toMatchObject([{ trace_id: "faulty" }]);
    const { versions } = await get("prompts");
    expect(versions.map(({ example }) => example.trace_id)).toEqual(expect.arrayContaining(["faulty", "long"]));
  });

  test("its traces take more steps, and its erased one takes none", async () => {
    const request = `${String(await service.bytes("long", "s65", "request", reader))} `;
    const steps = ["long", "erased"].map((trace_id) => ({ trace_id, step_id: "more", request }));
    expect(await service.post({ steps }, IN_SHOP)).toMatchObject({ accepted: 1, rejected: [{ code: "erased" }] });
    expect(String(await service.bytes("long", "more", "request", reader))).toBe(request);
  });

  test("its lens is restored", () => {
    const lens = ContextLens.fromSnapshot(release.lens);
    expect(lens.assess().windowScores.continuity).toBeLessThan(1);
    lens.restore("evicted");
    expect(lens.assess().segmentCount).toBe(2);
  });

  test("its export imports", async () => {
    expect((await service.json("/v1/import", { method: "POST", body: release.exported })).rejected).toEqual([]);
    await expectBytes(release.steps.filter(([trace]) => trace === "faulty"));
    expect(await findings()).toEqual(await findings(reader));
  });
});

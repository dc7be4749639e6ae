import { describe, expect, test } from "vitest";
import { withAnalysisQueue } from "../../cli/analysis-queue.ts";
import { readConfig } from "../../cli/config.ts";
import { planStages } from "../../cli/deploy/stages.ts";

const released = readConfig("test/support/wrangler-0.1.0.toml");
const current = readConfig("wrangler.toml");
const listing = (...entries) => ({ ...current, d1_databases: [...current.d1_databases, ...entries] });

const nameOf = (binding) => (binding === "DB" ? "ctxtrail" : binding.toLowerCase());

/** An account whose Worker has these D1 bindings. */
const deployed = (bindings, { canGrow = true, deleted = [] } = {}) => ({
  live: {
    databases: bindings.map((binding) => ({ binding, id: `id ${binding}` })),
    bindings: new Set(bindings),
    canGrow,
  },
  existing: bindings
    .filter((each) => !deleted.includes(each))
    .map((each) => ({ uuid: `id ${each}`, name: nameOf(each) })),
});
const bound = (...args) =>
  planStages(...args).map((stage) => stage.d1_databases.map(({ binding }) => binding).join(" "));

describe("the databases of a deploy", () => {
  test("are added in one upload, unless 0.1.0 is live", () => {
    const all = "DB SHARED_DB_2 SHARED_DB_3";
    expect(bound(current, { asked: 3, existing: [] })).toEqual([all]);
    expect(bound(current, { asked: 3, ...deployed(["DB", "SHARED_DB_2"]) })).toEqual([all]);
    const old = deployed(["DB"], { canGrow: false });
    expect(bound(current, { asked: 3, ...old })).toEqual(["DB", all]);
    expect(bound(listing({ binding: "SHARED_DB_2" }), old)).toEqual(["DB", "DB SHARED_DB_2"]);
    expect(bound(listing({ binding: "OWN" }), old)).toEqual(["DB OWN"]);
  });

  test("stay bound by id, whether they are shared or a project's own", () => {
    const [{ d1_databases: databases }] = planStages(current, deployed(["DB", "OWN", "SHARED_DB_2"]));
    expect(databases.slice(1)).toMatchObject([{ database_id: "id OWN" }, { database_id: "id SHARED_DB_2" }]);
  });

  test("lose a project's own once it is deleted, and never a shared one", () => {
    expect(bound(current, deployed(["DB", "OWN"], { deleted: ["OWN"] }))).toEqual(["DB"]);
    const lost = deployed(["DB", "SHARED_DB_2"], { deleted: ["SHARED_DB_2"] });
    expect(() => planStages(current, lost)).toThrow("bound as SHARED_DB_2 is no longer in the account");
    const restored = { binding: "SHARED_DB_2", database_name: "restored" };
    expect(planStages(listing(restored), lost)[0].d1_databases.slice(1)).toEqual([restored]);
  });

  test("are replaced by another only if the file gives its id", () => {
    const account = deployed(["DB", "SHARED_DB_2"]);
    expect(() => planStages(listing({ binding: "SHARED_DB_2" }), account)).toThrow(
      "SHARED_DB_2 is the database shared_db_2",
    );
    const renamed = { ...current, d1_databases: [{ binding: "DB", database_name: "other" }] };
    expect(() => planStages(renamed, account)).toThrow("would put other in its place");
    const restored = { binding: "SHARED_DB_2", database_id: "restored" };
    expect(planStages(listing(restored), account)[0].d1_databases.slice(1)).toEqual([restored]);
  });

  test("fill a gap in the file's numbers, and cannot be fewer than it binds", () => {
    const config = listing({ binding: "SHARED_DB_3" });
    expect(bound(config, { existing: [] })).toEqual(["DB SHARED_DB_3 SHARED_DB_2"]);
    expect(() => planStages(config, { asked: 2, existing: [] })).toThrow("the configuration binds SHARED_DB_3");
  });

  test("are named after the Worker, and made in the jurisdiction of DB", () => {
    const config = { ...current, name: "eu-traces", d1_databases: [{ binding: "DB", jurisdiction: "eu" }] };
    const [{ d1_databases: databases }] = planStages(config, { asked: 100, existing: [] });
    expect(databases).toHaveLength(100);
    expect(databases.at(-1)).toMatchObject({ database_name: "eu-traces-shared-db-100", jurisdiction: "eu" });
  });
});

describe("the analysis queue", () => {
  test("is added to a file from 0.1.0 as the package's file has it", () => {
    const { queues, compatibility_flags } = current;
    expect(withAnalysisQueue(released)).toEqual({ ...released, queues, compatibility_flags });
    expect(withAnalysisQueue(current)).toEqual(current);
  });

  test("keeps the user's name, settings and other queues", () => {
    const producers = [
      { binding: "OTHER", queue: "other" },
      { binding: "ANALYSIS_QUEUE", queue: "mine" },
    ];
    const consumers = [{ queue: "mine", max_batch_size: 5, max_batch_timeout: 1, max_concurrency: 2 }];
    expect(withAnalysisQueue({ ...current, queues: { producers, consumers } }).queues).toEqual({
      producers,
      consumers,
    });
    expect(withAnalysisQueue({ ...current, queues: { producers } }).queues.consumers).toMatchObject([
      { queue: "mine" },
    ]);
  });
});

// A project over the most databases that it can have. The service fails the file if an invocation passes 1,000 queries.
import { expect, test } from "vitest";
import { EXPORT_FORMAT, LINE_TYPES } from "../../worker/formats/export-lines.ts";
import { LIMITS } from "../../worker/limits.ts";
import { SCHEMA_VERSION } from "../../worker/schema-version.ts";
import { assistant, Run, START, user } from "../support/chat.ts";
import { sharedDatabases, useService } from "../support/service.ts";

const service = useService({ databases: sharedDatabases(LIMITS.databases) });
const TRACES = 250;

const chat = (n) =>
  new Run(`run-${n}`, START + n * 1000).step([user("Hi")], assistant("Yes"), {
    agent_name: "main",
    metadata: { plan: "pro" },
  });

test("importing, asking and deleting keep within one invocation's queries", async () => {
  const { key, project } = await service.newKey("admin", "wide");
  const runs = Array.from({ length: TRACES }, (_, n) => chat(n));
  await service.store({ steps: runs.flatMap((run) => run.steps) }, { key });

  const paths = [
    "/v1/traces?has_anomalies=false&query=pro&agent_name=main&limit=200",
    "/v1/traces?has_anomalies=false&query=un-1&agent_name=main&limit=200",
    "/v1/search?query=Hi&agent_name=main&max_bytes=4000000",
  ];
  for (const path of paths) {
    const { status, unreachable_databases: unreachable } = await service.json(path, { key });
    expect([path, status, unreachable]).toEqual([path, 200, undefined]);
  }

  // These are four posts, each with records for nearly every database.
  const calls = Array.from({ length: 6100 }, (_, n) => ({
    type: LINE_TYPES.tool_calls,
    trace_id: `run-${n % TRACES}`,
    id: `t${n}`,
    tool_name: "read",
  }));
  const lines = [
    { format: EXPORT_FORMAT, schema_version: SCHEMA_VERSION },
    ...calls,
    { type: "end", records: calls.length },
  ];
  const body = lines.map((line) => JSON.stringify(line)).join("\n");
  expect(await service.json("/v1/import", { method: "POST", body, key })).toMatchObject({ accepted: calls.length });

  expect(await service.json(`/v1/projects/${project}?erase=true`, { method: "DELETE" })).toMatchObject({
    deleted: true,
  });
  // The name is free once one run of the cron trigger has found every database empty.
  const isTaken = () => service.db.prepare("SELECT 1 FROM projects WHERE name = ?").bind(project).first();
  for (let hours = 2; hours < 10 && (await isTaken()); hours++) await service.cron(hours * 3_600_000);
  expect(await isTaken()).toBeNull();
  expect((await service.counts()).violations).toEqual([]);
});

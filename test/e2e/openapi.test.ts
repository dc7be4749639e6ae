import { compileErrors, dereference, validate } from "@readme/openapi-parser";
import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { beforeAll, expect, test } from "vitest";
import { assistant, calls, prose, result, Run, schema, START, system, user } from "../support/chat.ts";
import { listen } from "../support/loopback.ts";
import { withRouteList } from "../support/route-list.ts";
import { useService } from "../support/service.ts";

const service = useService(withRouteList);

const ajv = addFormats(new Ajv2020({ allowUnionTypes: true, strictTuples: false }));
let [document, operations] = [];

beforeAll(async () => {
  document = await (await service.fetch("/openapi.json", { key: null })).json();
  const paths: Record<string, Record<string, object>> = (await dereference(structuredClone(document))).paths;
  operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })),
  );
});

/** Replies are described as open to new fields. Here a field that is not described is a fault. */
const closed = (described) =>
  JSON.parse(JSON.stringify(described), (_, node) =>
    node?.type === "object" && node.properties ? { additionalProperties: false, ...node } : node,
  );

const faults = (described, value) => (ajv.validate(described, value) ? [] : ajv.errors);

/** Calls an operation as a generated client would, knowing only the document, and holds both directions to it. */
async function call(id, { body, ...args } = {}, init = {}) {
  const { method, path, parameters, requestBody, responses } = operations.find((each) => each.operationId === id);
  expect(parameters.filter(({ name, required }) => required && !(name in args))).toEqual([]);
  const [query, headers] = [new URLSearchParams(), {}];
  for (const [name, value] of Object.entries(args)) {
    const { in: place, schema: plain, content } = parameters.find((each) => each.name === name);
    expect(faults(plain ?? content["application/json"].schema, value), `${id}: ${name}`).toEqual([]);
    if (place === "header") headers[name] = value;
    if (place === "query")
      for (const item of plain ? [value].flat() : [JSON.stringify(value)]) query.append(name, item);
  }
  if (requestBody) [headers["content-type"]] = Object.keys(requestBody.content);
  const bodySchema = requestBody?.content["application/json"]?.schema;
  if (bodySchema) expect(faults(bodySchema, body), `${id}: the body`).toEqual([]);

  const url = `${path.replaceAll(/\{(\w+)\}/g, (_, name) => encodeURIComponent(args[name]))}?${query}`;
  const response = await service.fetch(url, {
    method,
    headers,
    body: bodySchema ? JSON.stringify(body) : body,
    ...init,
  });
  const { content } = responses[response.status] ?? responses.default;
  const [type] = response.headers.get("content-type").split(";");
  expect(Object.keys(content), id).toContain(type);
  const reply = await (content[type].schema ? response.json() : response.text());
  if (content[type].schema) expect(faults(closed(content[type].schema), reply), `${id}: the reply`).toEqual([]);
  return { status: response.status, reply };
}

test("the document is valid OpenAPI 3.1, with schemas that compile", async () => {
  const verdict = await validate(structuredClone(document));
  expect(verdict.valid && verdict.warnings.length === 0, compileErrors(verdict)).toBe(true);
  expect(document).toMatchObject({ openapi: "3.1.0", servers: [{ url: service.url }] });
  const { components } = await dereference(structuredClone(document));
  for (const described of Object.values(components.schemas)) ajv.compile(described);
  expect(operations.filter(({ summary, operationId }) => summary === operationId)).toEqual([]);
});

test("the routes that are mounted and those that are described are the same", async () => {
  const mounted = (await (await (await service.mf.getWorker("registry")).fetch("http://registry/")).json())
    .filter(({ path }) => /^\/(v1\/[^*]|health$)/.test(path))
    .map(({ method, path }) => `${method} ${path.replaceAll(/:(\w+)/g, "{$1}")}`);
  expect(operations.map(({ method, path }) => `${method} ${path}`).sort()).toEqual(mounted.sort());
});

function faultyRun() {
  const [ask, lookUp] = [user(prose("ask")), calls(["c1", "lookup", { order: 7 }])];
  const record = {
    agent_name: "support",
    metadata: { customer: "c_81" },
    params: { tools: [schema("lookup"), schema("unused")] },
    usage: { prompt_tokens: 5000, completion_tokens: 5 },
  };
  const history = [system(prose("rules")), ask, lookUp, result("c1", prose("order", 900).slice(0, 300))];
  return new Run("chat/42")
    .step(history.slice(0, 2), lookUp, record)
    .tool("lookup", { order: 7 }, prose("order", 900), { tool_call_id: "c1" })
    .step(history, assistant("Refunded."), record)
    .step([system(prose("new rules")), ...history.slice(2), user("Thanks")], assistant("Bye."), record);
}

test("every operation works as it is described, and its reply has no field that is not", async () => {
  const done = new Set();
  const succeed = async (id, args) => {
    const { status, reply } = await call(id, args);
    expect(status, `${id}: ${JSON.stringify(reply)}`).toBeLessThan(300);
    done.add(id);
    return reply;
  };
  const trace_id = "chat/42";
  const tags = [{ trace_id, label: "task", texts: [prose("ask")] }];
  const gaps = [{ trace_id, started_at: START - 9000, reason: "offline" }];
  const feedback = [{ trace_id, step_id: "s1", score: -1, comment: "No refund came." }];
  await succeed("send_steps", { body: { ...faultyRun().batch, tags, gaps, feedback } });
  await succeed("find_chunks", { body: { trace_id, chunks: ["0123456789abcdef"] } });
  await succeed("send_spans", { body: { resourceSpans: [{ scopeSpans: [{ spans: [{ name: "no id" }] }] }] } });

  const values = { trace_id, step_index: 1, step_a: 0, step_b: 2, baseline_id: trace_id, current_id: trace_id };
  const extras = {
    read_block: { path: "messages[0]" },
    search_context: { query: "Refunded" },
    get_project_stats: { group_by: "metadata.customer" },
    check_release: { version: "2", baseline_version: "1", max_findings_rise: 5 },
    check_trace: { no_findings: ["truncation", "dropped_message"], max_context: 10 },
  };
  for (const { operationId: id, parameters, requestBody } of operations.filter((each) => each.tags[0] === "Reading")) {
    const given = Object.entries({ ...values, ...extras[id.replace("_by_post", "")] });
    const among = (names) => Object.fromEntries(given.filter(([name]) => names.includes(name)));
    const body = requestBody && among(Object.keys(requestBody.content["application/json"].schema.properties));
    await succeed(id, { ...among(parameters.map(({ name }) => name)), body });
  }
  const listed = (customer) => succeed("list_traces", { metadata: { customer } });
  expect([(await listed("c_81")).traces.length, (await listed("c_82")).traces.length]).toEqual([1, 0]);
  expect(await succeed("get_step_context", { trace_id, step_index: "latest" })).toMatchObject({ step_index: 2 });

  const [{ problem_id }] = (await succeed("list_problems")).problems;
  await succeed("change_problem", { id: problem_id, body: { status: "muted" } });

  const [name, project] = ["shop", "shop"];
  await succeed("create_project", { body: { name, retention_days: 30 } });
  await succeed("change_project", { name, body: { models: { mine: { input: 1, output: 2, context_window: 8000 } } } });
  await succeed("import_file", { "Ctxtrail-Project": name, body: await succeed("export_trace", { trace_id }) });
  const key = await succeed("create_key", { body: { name: "agent", role: "ingest", project } });
  const member = await succeed("add_member", { body: { email: "ada@example.com", role: "read", project } });
  await succeed("add_member", { body: { domain: "example.com", role: "read-redacted", project } });
  for (const id of ["list_projects", "list_keys", "list_members", "get_usage", "get_health"]) await succeed(id);
  using receiver = await listen((_, response) => response.writeHead(500).end());
  const spend = { type: "spend", limit_usd: 1e-6, metadata_key: "customer", metadata_value: "c_81" };
  const rules = [{ type: "new_problem" }, { type: "rate_jump", factor: 2 }, spend];
  const alert = await succeed("create_alert", { body: { url: receiver.url, rules } });
  await service.store(new Run("live", Date.now()).step([user("Hi")], undefined, { status: 500 }).batch);
  await service.cron(60_000);
  expect((await succeed("list_alerts")).alerts[0].failed_deliveries).toHaveLength(1);
  expect(await succeed("test_alert", { id: alert.id })).toMatchObject({ delivered: false });
  await succeed("remove_alert", { id: alert.id });
  await succeed("revoke_key", { id: key.id });
  expect(await succeed("remove_member", { id: member.id })).toHaveProperty("still_admitted_by");
  expect(await succeed("erase_trace", { trace_id, project })).toMatchObject({ project });
  await succeed("delete_project", { name, erase: true });
  expect(done).toEqual(new Set(operations.map(({ operationId }) => operationId)));
});

test("errors and rejections are as described, and only the open operations work without a key", async () => {
  const bodies = {
    create_project: { name: "x" },
    create_key: { name: "x", role: "read" },
    add_member: { role: "read" },
    create_alert: { url: "x" },
    import_file: "x",
    find_chunks: { trace_id: "x", chunks: [] },
    change_problem: { status: "muted" },
  };
  for (const { operationId, parameters, requestBody, security } of operations) {
    const required = parameters.filter((each) => each.required).map(({ name }) => [name, "x"]);
    const args = { ...Object.fromEntries(required), body: requestBody && (bodies[operationId] ?? {}) };
    const { status } = await call(operationId, args, { key: null });
    expect(status, operationId).toBe(security?.length === 0 ? 200 : 401);
  }
  expect(await call("get_trace", { trace_id: "nothing" })).toMatchObject({ status: 404 });
  expect(await call("send_steps", { body: { steps: [{ trace_id: "bare" }] } })).toMatchObject({ status: 422 });
});

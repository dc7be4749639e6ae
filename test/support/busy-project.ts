// A project with many analysed traces. A few are posted and analysed, and SQL copies their rows under other ids, hours and
// customers. A copy has its row, labels and facts, and no content.
import { assistant, calls, prose, result, Run, schema, system, user } from "./chat.ts";
import { randomOf } from "./random.ts";
import { DAY_MS, together } from "./week.ts";

const HOUR_MS = 3_600_000;
const RELEASES = ["1.0", "1.1", "1.2", "1.3"];
const AGENTS = ["support", "support", "support", "sales", "billing"];
const TOOLS = Array.from({ length: 12 }, (_, number) => `tool_${"abcdefghijkl"[number]}`);
const CUSTOMERS = 5000;
/** No database has a real trace with a higher row id. */
const ID_STEP = 1000;
export const PERIOD_MS = RELEASES.length * 7 * DAY_MS;

/** A chat of three steps. One in five has a cut result, one in twenty a failed call, and one in ten goes on an hour later. */
function chat(number, start, random) {
  const release = number % RELEASES.length;
  const agent = random.pick(AGENTS);
  const run = new Run(`chat-${number}`, start + release * 7 * DAY_MS + 1000 * number);
  const rules = `It is ${new Date(start + number).toISOString()}.\n${prose(agent, 600)}\n${prose(`edit ${release}`, 60)}`;
  const messages = [system(rules), user(prose(number))];
  const record = {
    agent_name: agent,
    agent_version: RELEASES[release],
    metadata: { customer: "c_0", plan: random.pick(["free", "free", "pro"]) },
    params: { model: random.pick(["gpt-4o", "gpt-4o-mini"]), tools: TOOLS.map((name) => schema(name)) },
    usage: { prompt_tokens: 1000 + random.below(4000), completion_tokens: 50 },
  };
  for (const id of ["c1", "c2"]) {
    // The last tool is never called.
    const [tool, output] = [random.pick(TOOLS.slice(0, -1)), prose(`${number} ${id}`, 900)];
    const call = calls([id, tool, { id }]);
    run.step(messages, call, record).tool(tool, { id }, output);
    messages.push(call, result(id, random.chance(0.1) ? output.slice(0, 200) : output));
  }
  if (random.chance(0.1)) run.wait(HOUR_MS);
  return run.step(messages, assistant("Done."), { ...record, status: random.chance(0.05) ? 500 : 200 });
}

/** Posts and analyses `count` traces: a release a week from `start`, each with an edited prompt for each agent. */
export async function storeOriginals(service, start, count) {
  const random = randomOf(1);
  const runs = Array.from({ length: count }, (_, number) => chat(number, start, random));
  const feedback = runs.filter(() => random.chance(0.05)).map(({ id }) => ({ trace_id: id, score: -1 }));
  await service.store(together(runs));
  await service.store({ feedback });
  while ((await service.call("list_problems")).analysis);
}

/** SQL for the columns in which a copy differs, by table. `r` is the original row, and `c` has the copy's number. */
function changedColumns(offsetHours) {
  function forRow(trace) {
    const id = `(c.n * ${ID_STEP} + r.${trace})`;
    const hours = `(${offsetHours} + 1 + ${id} * 7919 % 163)`;
    // Cubing a uniform draw gives a few customers many of the traces.
    const draw = `(${id} * 2654435761 % 100003 / 100003.0)`;
    const customer = `'c_' || CAST(${CUSTOMERS} * ${draw} * ${draw} * ${draw} AS INTEGER)`;
    const later = (...names) => Object.fromEntries(names.map((name) => [name, `r.${name} + ${hours} * ${HOUR_MS}`]));
    return { id, hours, customer, later };
  }
  const own = forRow("id");
  const { id, hours, customer, later } = forRow("trace");
  const facts = { trace: id, hour: `r.hour + ${hours}`, ...later("first_at", "last_at") };
  const label = (ofCustomer, otherwise) => `iif(r.key = '"customer"', ${ofCustomer}, ${otherwise})`;
  return {
    traces: {
      id: own.id,
      trace_id: "r.trace_id || '-' || c.n",
      prefix: "r.prefix || c.n",
      listed: `replace(r.listed, 'c_0', ${own.customer})`,
      fact_hours: `(SELECT json_group_array(value + ${own.hours}) FROM json_each(r.fact_hours))`,
      ...own.later("first_step_at", "last_step_at"),
    },
    labels: {
      trace: id,
      value: label(`json_quote(${customer})`, "r.value"),
      term: label(`'v' || ${customer}`, "iif(r.kind = 'id', r.term || '-' || c.n, r.term)"),
      ...later("active_at"),
    },
    facts,
    problem_facts: facts,
  };
}

/** Makes the copies numbered `first` to `last`. Each falls in the week after its original, moved by `offsetMs`. */
export async function copyOriginals(service, bindings, { first = 1, last, offsetMs = 0 }) {
  for (const binding of bindings) {
    const db = await service.mf.getD1Database(binding);
    for (const [table, changed] of Object.entries(changedColumns(offsetMs / HOUR_MS))) {
      const [columns] = await db.prepare(`SELECT * FROM ${table} LIMIT 0`).raw({ columnNames: true });
      const sql = `WITH RECURSIVE c (n) AS (SELECT ${first} UNION ALL SELECT n + 1 FROM c WHERE n < ${last})
        INSERT INTO ${table} SELECT ${columns.map((column) => changed[column] ?? `r.${column}`).join()}
        FROM c CROSS JOIN (SELECT * FROM ${table} WHERE ${table === "traces" ? "id" : "trace"} < ${ID_STEP}) r`;
      await db.prepare(sql).run();
    }
  }
}

/** The questions about a project, as tools with their arguments. */
export const QUESTIONS: [tool: string, args: object][] = [
  ["list_problems", {}],
  ["list_problems", { version: "1.2" }],
  ["list_problems", { metadata: { plan: "pro" } }],
  ...["version", "day", "agent", "model", "prompt", "metadata.customer"].map((group_by): [string, object] => [
    "get_project_stats",
    { group_by },
  ]),
  ["list_prompt_versions", { agent_name: "support" }],
  ["list_prompt_versions", {}],
  ["list_traces", { finding_type: "truncation" }],
  ["list_traces", { feedback: "negative" }],
];

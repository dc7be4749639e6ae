import * as fc from "fast-check";
import { expect, test } from "vitest";
import { analyse } from "../support/analyse.ts";
import { assistant, calls as callMessage, prose, result, system, user } from "../support/chat.ts";
import { conversations, responseBytes, runs, stepsOfExchanges } from "../support/corpus.ts";
import { FAULTS } from "../support/faults.ts";
import { FORMS } from "../support/forms.ts";
import { batchOf, callsOf } from "../support/replay.ts";
import { newId, useService } from "../support/service.ts";

const service = useService();
const SEED = Number(process.env.SEED ?? 1);
/** A fault is planted in one of the first steps, and the run goes on for a few more. */
const [LATEST, AFTER] = [9, 2];
const cases = runs().flatMap((run) =>
  Object.entries(FORMS).map(([name, form]) => ({ name: `${run.id} (${name})`, form, calls: callsOf(run, form) })),
);

/** A prime above the number of kinds of fault, so that the sample does not keep falling on the same kind. */
const POST_EVERY = 17;
let analysed = 0;

/** The records are posted without ids, so ingest gives them random ones each time. */
const withoutIds = (findings) =>
  JSON.parse(JSON.stringify(findings, (key, value) => (key === "step_id" || key === "tool_call" ? "id" : value)));

/** Analyses a run in memory. A sample of the runs goes to the service too, which has to find the same. */
async function findingsIn(calls, form) {
  const id = newId();
  const { steps, tool_calls } = batchOf(id, calls, form);
  const { findings } = await analyse({ steps, tool_calls });
  if (analysed % POST_EVERY === 0) {
    await service.store({ tool_calls });
    for (let at = 0; at < steps.length; at += 20) await service.store({ steps: steps.slice(at, at + 20) });
    expect(withoutIds(await service.findings(id))).toEqual(withoutIds(findings));
  }
  analysed++;
  return findings;
}

const alarms = (findings) => findings.filter(({ severity }) => severity !== "info");
const brief = ({ type, step_index, severity, detail }) => `${type} (${severity}) at ${step_index}: ${detail}`;
// A prefix too short for the provider to cache is reported, as harmless.
const isFound = (findings, type, step) =>
  findings.some(
    (each) =>
      each.type === type &&
      each.step_index === step &&
      (each.severity !== "info" || /least that this model caches|Little comes/.test(each.detail)),
  );

test("at least 98% of planted faults are found, with the right type at the right step", async () => {
  const [missed, extra] = [[], []];
  let planted = 0;
  for (const [order, { name, form, calls }] of cases.entries()) {
    const steps = [...calls.keys()].slice(2, LATEST + 1);
    const orders = await fc.sample(fc.shuffledSubarray(steps, { minLength: steps.length }), {
      seed: SEED * 1000 + order,
      numRuns: 99,
    });
    for (const [fault, kind] of Object.entries(FAULTS)) {
      const k = orders.pop().find((step) => kind.plant(calls, step, form));
      if (k === undefined) continue;
      planted++;
      const findings = await findingsIn(kind.plant(calls.slice(0, k + 1 + AFTER), k, form), form);
      if (!isFound(findings, kind.type, k))
        missed.push(`${name}, ${fault} at ${k}: ${findings.map(brief).join(" | ")}`);
      else if (alarms(findings).length > 1)
        extra.push(`${name}, ${fault} at ${k}: ${alarms(findings).map(brief).join(" | ")}`);
    }
  }
  console.log(
    [
      `Found ${planted - missed.length} of ${planted}, ${extra.length} with a second finding.`,
      ...missed,
      ...extra,
    ].join("\n"),
  );
  expect(missed.length / planted).toBeLessThanOrEqual(0.02);
  expect(extra.length / planted).toBeLessThanOrEqual(0.02);
});

test("a run with several faults shows them all", async () => {
  const wanted = ["changing timestamp", "tail cut", "cut output", "reordered tools", "sliding window"];
  const tried = [];
  for (const { name, form, calls } of cases.filter((each) => each.calls.length > 12)) {
    let [faulty, k] = [calls.slice(0, 13), 1];
    const expected = wanted.flatMap((fault) => {
      const step = [...faulty.keys()].find((at) => at > k && FAULTS[fault].plant(faulty, at, form));
      if (step === undefined) return [];
      [faulty, k] = [FAULTS[fault].plant(faulty, step, form), step];
      return [[FAULTS[fault].type, step]];
    });
    // The timestamp may add a system message, which moves every result along by one.
    if (calls[0].messages[0].role !== "system") continue;
    const findings = await findingsIn(faulty, form);
    expect(
      expected.filter(([type, step]) => !isFound(findings, type, step)),
      name,
    ).toEqual([]);
    tried.push(expected.length);
  }
  expect(Math.max(...tried)).toBe(wanted.length);
});

const after = (extra) => (calls, form) =>
  calls.flatMap((call, at) => [call, ...(at % 3 === 1 ? extra(call, at, form) : [])]);
const aside = (call, fields) => ({ ...call, ran: [], reply: assistant("Noted."), ...fields });
const instructions = ({ messages }) => messages.filter(({ role }) => role === "system");

/** A second call in every turn, whose result comes back first. */
function parallel(calls) {
  const twin = (message) =>
    callMessage([
      `twin${message.tool_calls[0].id}`,
      "clock",
      { zone: prose(message.tool_calls[0].function.arguments, 10) },
    ]).tool_calls[0];
  const widen = (message) =>
    message.tool_calls ? { ...message, tool_calls: [...message.tool_calls, twin(message)] } : message;
  const answer = (message) => result(twin(message).id, prose(twin(message).function.arguments, 60));
  return calls.map((call) => {
    const last = call.messages.findLast(({ role }) => role === "assistant");
    const ran = last?.tool_calls
      ? [{ name: "clock", args: JSON.parse(twin(last).function.arguments), result: answer(last).content }]
      : [];
    const messages = call.messages.flatMap((message) =>
      message.tool_calls ? [widen(message), answer(message)] : [message],
    );
    return { ...call, messages, reply: widen(call.reply), ran: [...call.ran, ...ran] };
  });
}

const HEALTHY = {
  "as recorded": (calls) => calls,
  "with side calls": after((call, at, form) => [
    aside(call, {
      model: form.models({})[1],
      tools: undefined,
      messages: [system("Give this chat a title."), user(prose(at))],
    }),
    aside(call, {
      tools: undefined,
      messages: [
        system("Is the agent on track?"),
        ...call.messages.filter(({ role }) => role !== "system"),
        user("Judge it."),
      ],
    }),
    aside(call, { tools: undefined, messages: [user(`Classify: ${prose(at)}`)] }),
  ]),
  "with a fan-out": after((call, at) =>
    [1, 2, 3].map((n) => aside(call, { messages: [...instructions(call), user(prose(`${at} ${n}`, 300 * n))] })),
  ),
  "with regenerated answers": (calls) =>
    calls.flatMap((call, at) =>
      at % 3 === 1
        ? [
            { ...call, reply: assistant(prose(at)) },
            { ...call, ran: [] },
          ]
        : [call],
    ),
  "with retries": (calls, form) =>
    calls.flatMap((call, at) =>
      at % 3 === 1
        ? [
            { ...call, failure: form.overloaded },
            { ...call, ran: [], failure: [429, {}] },
            { ...call, ran: [] },
          ]
        : [call],
    ),
  "with parallel tools": parallel,
};

test.each(Object.keys(HEALTHY))("the runs raise no alarm %s", async (shape) => {
  const raised = [];
  for (const { name, form, calls } of cases) {
    const findings = await findingsIn(HEALTHY[shape](shape === "as recorded" ? calls : calls.slice(0, 14), form), form);
    raised.push(...alarms(findings).map((finding) => `${name}: ${brief(finding)}`));
  }
  expect(raised).toEqual([]);
});

test("a run that really rewrites its history has few findings, each at a step whose request is no plain extension", async () => {
  const text = (messages) =>
    messages.map(({ role, content, tool_calls }) =>
      JSON.stringify([role, content, tool_calls?.map((call) => call.function)]),
    );
  for (const { id, model, calls } of runs().filter((run) => run.requests)) {
    const findings = alarms(
      await findingsIn(
        calls.map((call) => ({ ...call, model, reply: call.reply ?? assistant("") })),
        FORMS.openai,
      ),
    );
    const rewrites = [...calls.keys()].filter(
      (at) => at > 0 && text(calls[at - 1].messages).some((line, index) => line !== text(calls[at].messages)[index]),
    );
    expect(findings.length, id).toBeLessThanOrEqual(4);
    // An altered reply is a fault of a request that extends the last one all the same.
    // The empty replies are this test's own: they stand in for those that the run did not record.
    const ofHistory = findings.filter(({ type, cause }) => type !== "altered_message" && cause !== "empty_reply");
    expect(rewrites, id).toEqual(expect.arrayContaining(ofHistory.map((finding) => finding.step_index)));
  }
});

test("recorded conversations raise an alarm only where a call failed, met a limit, was compacted or has a known fault", async () => {
  const raised = [];
  for (const { id, exchanges, features } of conversations()) {
    const trace_id = newId();
    const steps = stepsOfExchanges(trace_id, exchanges);
    await service.store({ steps });
    const isTroubled =
      features.some((feature) => /error|overflow|max-tokens|rate-limit/.test(feature)) ||
      exchanges.some((exchange) => responseBytes(exchange).includes('"guardrail_intervened"'));
    if (features.includes("server-compaction")) continue;
    const findings = alarms(await service.findings(trace_id)).filter(
      ({ type }) => !isTroubled || !/model_error|budget_overflow|invalid_request/.test(type),
    );
    raised.push(...findings.map((finding) => `${id}: ${brief(finding)}`));
  }
  // Each of these was read, and is true of its recording.
  expect(raised).toEqual([expect.stringMatching(/image-as-last-content.*The system prompt is in the request twice/)]);
});

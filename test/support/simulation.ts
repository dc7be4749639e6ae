// Senders, readers and erasers at work on a few traces at once, with a ledger of what the service has acknowledged.
// The seed fixes the work. How concurrent calls interleave is up to the service, and the checks hold for any way.
import pMap from "p-map";
import { expect } from "vitest";
import { hashOf } from "../../worker/store/homes.ts";
import { assistant, calls, prose, result, Run, schema, system, user } from "./chat.ts";
import { deltaEncoder } from "./deltas.ts";
import { randomOf } from "./random.ts";
import { pathReadings } from "./readings.ts";

const CLIENTS = 6;
const CLEAN = { headers: { "ctxtrail-project": "clean" } };

/** A tool loop with faults to find. Its id is in every record's content, and some results are large enough for R2. */
function agentRun(id, turns, ahead, random) {
  // No two traces end at the same instant, whose order in a list would depend on their databases.
  const run = new Run(id).wait(random.below(1000));
  let history = [user(`${id} ${prose(id, 1500)}`)];
  for (let turn = 0; turn < turns; turn++) {
    const call = calls([`c${turn}`, "read", { id, turn }]);
    const returned = `${id} ${prose(random.below(1e9), turn === 0 || (turn >= ahead && random.chance(0.6)) ? 12_000 : 300)} é😀`;
    run.step([system(`Work for ${id}.`), ...history], call, {
      agent_name: "main",
      metadata: { id, turn },
      params: { tools: [schema("read")] },
      usage: { prompt_tokens: 100 + turn, completion_tokens: 7 },
    });
    if (random.chance(0.05)) run.step([system("Rank."), user(id + turn)], assistant(id), { agent_name: "ranker" });
    run.tool("read", { id, turn }, returned).wait(random.below(3) * 40_000);
    const isCut = turn === 1 || random.chance(0.05);
    history = [...history, call, result(`c${turn}`, isCut ? returned.slice(0, 150) : returned)];
    if (turn > 3 && random.chance(0.04)) history = history.toSpliced(1, 2);
  }
  return run;
}

/** A run's records in order. `whole` is the form to fall back on, and `sent` may be a delta. */
function uploadsOf(trace, random) {
  const encoders = { main: deltaEncoder(), ranker: deltaEncoder() };
  const steps = trace.run.steps.flatMap((step) => {
    const { request_delta } = encoders[step.agent_name](step);
    const forms = random.chance(0.25) ? [{ ...step, response: undefined, status: undefined }, step] : [step];
    return forms.map((whole) => {
      const asDelta = request_delta && random.chance(0.7) && { request: undefined, request_delta };
      return { trace, list: "steps", whole, sent: { ...whole, ...asDelta } };
    });
  });
  const tools = trace.run.tool_calls.map((whole) => ({ trace, list: "tool_calls", whole, sent: whole }));
  return [...steps, ...tools].toSorted((a, b) => a.whole.started_at.localeCompare(b.whole.started_at));
}

/** An id decides which database takes its trace. With `home`, it is that one of four. */
function idFor(fate, home, random) {
  const id = `${fate}-${1e8 + random.below(9e8)}`;
  return home === undefined || hashOf(id) % 4 === home ? id : idFor(fate, home, random);
}

const listed = (uploads, list) => uploads.filter((upload) => upload.list === list);
const batchOf = (uploads, form) =>
  Object.fromEntries(["steps", "tool_calls"].map((list) => [list, listed(uploads, list).map((each) => each[form])]));

export class Simulation {
  /** Each is `{ id, fate, run, tried, acknowledged }`. One whose fate is "expired" may lose its records at any time. */
  traces;
  /** Replies that the service must never give. */
  wrong = [];
  /** What is left to do. Each action gives whether it is done, and is otherwise tried again later. */
  queue;
  /** How many posts wait for their reply. */
  posting = 0;
  #service;
  #read;
  #random;
  #running = new Set();
  #ahead = [];

  /**
   * `fates` lists each trace's fate, its turns, and options: how many turns go `ahead` in one post, its `home`, and the share
   * of the run `from` which it is posted. `chores` gives further actions for a trace, and `events` actions with their shares.
   */
  constructor(service, read, seed, fates, { chores = () => [], events = [] } = {}) {
    [this.#service, this.#read, this.#random] = [service, read, randomOf(seed)];
    const random = this.#random;
    this.traces = fates.map(([fate, turns, { ahead = 0, home, from = 0 } = {}]) => {
      const id = idFor(fate, home, random);
      return {
        id,
        fate,
        ahead,
        from,
        run: agentRun(id, turns, ahead, random),
        tried: new Set(),
        acknowledged: new Set(),
      };
    });

    // Each trace's records are spread over the whole timeline, so a post can hold several traces.
    const uploads = this.traces
      .flatMap((trace) => {
        const all = uploadsOf(trace, random);
        this.#ahead.push(
          ...all.splice(
            0,
            all.findIndex(({ whole }) => whole.metadata?.turn === trace.ahead),
          ),
        );
        return all.map((upload, at) => [trace.from + ((1 - trace.from) * at) / all.length, upload]);
      })
      .toSorted(([a], [b]) => a - b);
    const timeline = [...events];
    while (uploads.length > 0) {
      const taken = uploads.splice(0, 1 + random.below(8));
      const [[at], post] = [taken[0], taken.map(([, upload]) => upload)];
      const { trace } = random.pick(post);
      // The first records of a trace are never lost, since it could then not be erased, nor have its fault.
      const isEarly = post.some((upload) => at < upload.trace.from + 0.1 || upload.trace.run.steps.length < 10);
      const copies = !isEarly && random.chance(0.03) ? 0 : random.pick([1, 2, 2, 3]);
      // Repeats are batched differently, so a post that loses a race to one still has records of its own to store.
      for (let left = copies; left > 0; left--) {
        const copy = left === 1 ? post : [random.pick(post)];
        timeline.push([at + (random.chance(0.1) ? random.below(30) / 100 : 0), () => this.#send(copy)]);
      }
      timeline.push([at, () => this.#look(trace)]);
    }
    for (const trace of this.traces) {
      const erasure = trace.fate === "erased" ? [() => this.#erase(trace)] : [];
      for (const action of [...erasure, ...chores(trace)]) {
        const at = trace.from + (1 - trace.from) * (0.2 + random.below(70) / 100);
        const look = [at, () => this.#look(trace)];
        timeline.push(look, look, look, [at, action], look);
      }
    }
    this.queue = timeline.toSorted(([a], [b]) => a - b).map(([, action]) => action);
  }

  /** When the oldest action that is still running began. */
  get busySince() {
    return Math.min(Date.now(), ...[...this.#running].map((action) => action.since));
  }

  /** Works through the queue. Once `isDown()`, it stops, and calls that get no reply stay to be done. */
  async run(isDown = () => false) {
    while (this.#ahead.length > 0) if (await this.#send(this.#ahead, "whole")) this.#ahead = [];
    const client = async () => {
      while (this.queue.length > 0 && this.wrong.length === 0 && !isDown()) {
        const [action, running] = [this.queue.shift(), { since: Date.now() }];
        this.#running.add(running);
        const isDone = await action().catch((error) => (isDown() ? false : Promise.reject(error)));
        this.#running.delete(running);
        if (!isDone) this.queue.splice(this.#random.below(4), 0, action);
      }
    };
    await Promise.all(Array.from({ length: CLIENTS }, client));
    expect(this.wrong).toEqual([]);
  }

  async #send(uploads, form = "sent") {
    for (const upload of uploads) upload.trace.tried.add(upload);
    const body = JSON.stringify(batchOf(uploads, form));
    this.posting++;
    const response = await this.#service.fetch("/v1/steps", { method: "POST", body }).finally(() => this.posting--);
    const { rejected, error } = await response.json();
    if (error) {
      if (response.status !== 503 || !response.headers.has("retry-after")) this.wrong.push(error);
      return false;
    }
    const again = [];
    for (const upload of uploads) {
      const { trace, list } = upload;
      const refusal = rejected.find(({ path }) => path === `${list}[${listed(uploads, list).indexOf(upload)}]`);
      if (!refusal) trace.acknowledged.add(upload);
      else if (refusal.code === "missing_base" && upload[form].request_delta) again.push(upload);
      else if (refusal.code !== "erased" || trace.fate !== "erased") this.wrong.push({ trace: trace.id, ...refusal });
    }
    if (again.length > 0) this.queue.unshift(() => this.#send(again, "whole"));
    return true;
  }

  async #look({ id, run }) {
    const step = this.#random.pick([0, 1, "latest", "latest"]);
    const { path, status, text } = await this.#read(this.#random.pick(pathReadings(id, step)));
    const part = /\/(request|response)$/.exec(path)?.[1];
    const isForeign = status === 200 && part && !run.steps.some((each) => each[part] === text);
    if (isForeign || ![200, 404, 503].includes(status)) this.wrong.push({ path, status, text: text.slice(-300) });
    return true;
  }

  async #erase({ id }) {
    const { status, error } = await this.#service.send("DELETE", `/v1/traces/${id}`);
    if (![200, 404, 503].includes(status)) this.wrong.push(error);
    // It is not found until one of its posts has got through.
    return status === 200;
  }

  /** Sends a trace's records again, as a client does that starts over. */
  resend(trace) {
    this.queue.push(() => this.#send([...trace.tried], "whole"));
  }

  /** Every acknowledged step is there once and exact, and whatever else is there was sent. */
  async expectStored({ id, run, tried, acknowledged }) {
    const { steps } = await this.#service.json(`/v1/traces/${id}?max_bytes=4000000`);
    const stored = steps.map((step) => step.step_id);
    const idsOf = (uploads) => listed([...uploads], "steps").map(({ whole }) => whole.step_id);
    const [promised, possible] = [idsOf(acknowledged), idsOf(tried)];
    const due = run.steps.filter(
      ({ step_id }) => promised.includes(step_id) || (possible.includes(step_id) && stored.includes(step_id)),
    );
    expect(stored).toEqual(due.map((step) => step.step_id));
    const answered = idsOf([...acknowledged].filter(({ whole }) => whole.response));
    const check = async (step, index) => {
      for (const part of answered.includes(step.step_id) ? ["request", "response"] : ["request"]) {
        const isExact = (await this.#service.bytes(id, index, part)).toString() === step[part];
        expect(isExact, `the ${part} of ${step.step_id}`).toBe(true);
      }
    };
    await pMap(due, check, { concurrency: CLIENTS });
  }

  /** The answers about each trace, and about all, are those of the same records posted once and in order to another project. */
  async expectAsClean(...traces) {
    await this.#service.send("POST", "/v1/projects", { name: "clean" });
    for (const { acknowledged } of traces) {
      const inOrder = [...acknowledged].toSorted((a, b) => a.whole.started_at.localeCompare(b.whole.started_at));
      for (let at = 0; at < inOrder.length; at += 50)
        await this.#service.store(batchOf(inOrder.slice(at, at + 50), "whole"), CLEAN);
    }
    const answers = async (paths, init) => {
      const all = await Promise.all(paths.map((path) => this.#service.json(`/v1${path}max_bytes=4000000`, init)));
      return JSON.parse(JSON.stringify(all).replaceAll("/projects/clean/", "/projects/default/"));
    };
    const compare = async (paths) => {
      const clean = await answers(paths, CLEAN);
      expect(clean.map((answer) => answer.status)).toEqual(paths.map(() => 200));
      expect(await answers(paths)).toEqual(clean);
      return clean;
    };
    for (const { id } of traces) {
      const paths = [`/${id}/anomalies?`, `/${id}?`, `/${id}/tokens?group_by=tool&`, `?query=${id}&`];
      const [{ anomalies }] = await compare(paths.map((path) => `/traces${path}`));
      expect(anomalies).not.toEqual([]);
    }
    const [listing] = await compare(["/traces?", "/traces?has_anomalies=true&", "/agents?", "/search?query=Work+for&"]);
    expect(listing.traces).toHaveLength(traces.length);
    for (const { id } of traces) await this.#service.send("DELETE", `/v1/traces/${id}`, undefined, CLEAN);
  }
}

// A project with an alert, and a receiver of its own on loopback that verifies each message as a user's would.
import { Webhook } from "standardwebhooks";
import { onTestFinished } from "vitest";
import { listen } from "./loopback.ts";
import { newId } from "./service.ts";
import { supportChat, together } from "./week.ts";

export const MINUTE_MS = 60_000;

const accept = (_, response) => response.end("ok");

export async function newProject(service) {
  const { project, key } = await service.newKey("admin", newId("project"));
  // A later test's cron trigger would otherwise go on posting to a port that is closed, and may be another's by then.
  onTestFinished(() => service.send("DELETE", `/v1/projects/${project}?erase=true`));
  const store = (...runs) => service.store(together(runs.flat()), { key });

  async function addAlert({ rules, answer = accept } = {}) {
    const receiver = await listen(answer);
    onTestFinished(receiver.close);
    const alert = await service.send("POST", "/v1/alerts", { url: `${receiver.url}/hook/s3cret`, rules }, { key });
    if (alert.status !== 201) throw new Error(JSON.stringify(alert));
    const messages = () =>
      receiver.received.map(({ body, headers }) => new Webhook(alert.secret).verify(body, headers));
    async function failures() {
      const { alerts } = await service.json("/v1/alerts", { key });
      return alerts.find(({ id }) => id === alert.id).failed_deliveries;
    }
    return { ...alert, receiver, messages, failures, types: () => messages().map(({ type }) => type) };
  }

  /** Moves back the times at which the project's alerts were made and its traces arrived, as if `ms` had passed. */
  const age = (ms) =>
    service.db.batch(
      [
        "UPDATE alerts SET created_at = created_at - ?1 WHERE project = ?2",
        "UPDATE traces SET received_at = received_at - ?1, updated_at = updated_at - ?1 WHERE project = ?2",
      ].map((sql) => service.db.prepare(sql).bind(ms, project)),
    );

  /** Asking also analyses the traces that wait. */
  const problems = async () => (await service.json("/v1/problems", { key })).problems;
  const setStatus = (id, status) => service.send("PATCH", `/v1/problems/${id}`, { status }, { key });
  return { project, key, store, addAlert, age, problems, setStatus };
}

/** `count` chats that began `agoMs` ago. Release 1.1 cuts a tool's result. */
export const chats = (count, version, agoMs = 10_000) =>
  Array.from({ length: count }, (_, number) => supportChat(newId("chat"), Date.now() - agoMs, { version, number }));

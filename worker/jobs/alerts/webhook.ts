// One attempt to post a message to a receiver, signed as Standard Webhooks (https://www.standardwebhooks.com).
import { Webhook } from "standardwebhooks";
import type { AlertRow } from "../../store/alerts.ts";

const TIMEOUT_SECONDS = 10;

function failureOf(status: number): string | undefined {
  if (status >= 200 && status < 300) return undefined;
  const isRedirect = status >= 300 && status < 400;
  return `The receiver answered ${status}.${isRedirect ? " A redirect is not followed." : ""}`;
}

/**
 * Gives why it failed, or undefined if it arrived. The words are ours: the receiver's answer is not read, and the runtime's
 * error can quote the URL, which is a secret.
 */
export async function postWebhook(
  { url, secret }: Pick<AlertRow, "url" | "secret">,
  id: string,
  body: string,
): Promise<string | undefined> {
  const sentAt = new Date();
  const headers = {
    "content-type": "application/json",
    "user-agent": "ctxtrail",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(sentAt.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, sentAt, body),
  };
  const signal = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
  try {
    const response = await fetch(url, { method: "POST", headers, body, redirect: "manual", signal });
    await response.body?.cancel();
    return failureOf(response.status);
  } catch {
    return signal.aborted
      ? `The receiver did not answer in ${TIMEOUT_SECONDS} seconds.`
      : "The receiver could not be reached.";
  }
}

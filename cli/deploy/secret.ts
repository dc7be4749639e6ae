import * as z from "zod";
import { newOwnerKey, OWNER_SECRET } from "../owner-key.ts";
import { UserError } from "../terminal.ts";
import type { Account } from "./account.ts";

/** Asked once the Worker exists, so that no failure has to be read as "there is no key yet". */
async function hasOwnerKey(account: Account): Promise<boolean> {
  const step = {
    args: ["secret", "list", "--format", "json"],
    failure:
      "The code is deployed, but its secrets could not be listed, so the owner's key was left alone. Check the connection.",
  };
  const secrets = await account.read(step, z.array(z.object({ name: z.string() })));
  return secrets.some(({ name }) => name === OWNER_SECRET);
}

/** Shown before it is stored: a run that died in between would otherwise leave a key that nobody knows. */
function showNewKey(): string {
  if (process.env.CI && process.env.CI !== "false")
    throw new UserError(
      `The code is deployed, but a key made here would stay in the CI log. Set ${OWNER_SECRET} and run this again.`,
    );
  const key = newOwnerKey();
  console.log(`\nThis is the owner's key. Save it now, as it is not shown again:\n\n  ${key}\n`);
  return key;
}

export async function setOwnerKey(account: Account, given: string | undefined, replace: boolean): Promise<void> {
  if (!replace && (await hasOwnerKey(account))) {
    const unused = given ? `, whatever ${OWNER_SECRET} holds here` : "";
    return console.log(`The service keeps the owner's key that it has${unused}. --replace-owner-key changes it.`);
  }
  const key = given ?? showNewKey();
  await account.run({
    args: ["secret", "put", OWNER_SECRET],
    input: key,
    failure:
      "The code is deployed, but the owner's key may not have been stored. Keep it until a later run shows another, and fix what wrangler reports above.",
  });
  console.log(given ? `The owner's key is set from ${OWNER_SECRET}.` : "The owner's key is set.");
}

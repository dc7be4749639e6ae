// Runs wrangler's commands against the user's Cloudflare account.
import { text } from "node:stream/consumers";
import { OWNER_SECRET } from "../owner-key.ts";
import { UserError } from "../terminal.ts";
import { startWrangler, type WranglerOptions } from "../wrangler.ts";

interface Step extends Pick<WranglerOptions, "env" | "input" | "attached"> {
  args: string[];
  /** What to tell the user if it fails, with the remedy. */
  failure: string;
}

export interface Account {
  /** Returns what wrangler printed, unless it was attached to the terminal. */
  run(step: Step): Promise<string>;
  /** Returns the JSON array that wrangler printed. */
  list<Entry>(step: Step): Promise<Entry[]>;
}

/** wrangler exits with 1 whatever went wrong, so only its words show that it needed to ask something. */
const QUESTIONS = [
  {
    asked: /necessary to set a CLOUDFLARE_API_TOKEN/,
    remedy: "You are not logged in to Cloudflare. Run this in a terminal to log in, or set CLOUDFLARE_API_TOKEN.",
  },
  {
    asked: /More than one account available/,
    remedy: "Your login has several Cloudflare accounts. Set CLOUDFLARE_ACCOUNT_ID to the one to deploy to.",
  },
];

export function openAccount(configFile: string, signal: AbortSignal): Account {
  async function attempt({ args, env, input, attached }: Step) {
    const options = { signal, input, attached, env: { ...env, [OWNER_SECRET]: undefined } };
    const wrangler = startWrangler([...args, "--config", configFile], process.cwd(), options);
    const { stdout, stderr } = wrangler.process;
    const [status, printed, errors] = await Promise.all([
      wrangler.done,
      stdout ? text(stdout) : "",
      stderr ? text(stderr) : "",
    ]);
    signal.throwIfAborted();
    const question = status === 0 ? undefined : QUESTIONS.find(({ asked }) => asked.test(errors));
    return { ok: status === 0, printed, errors, question };
  }

  async function run(step: Step): Promise<string> {
    let result = await attempt(step);
    if (result.question && process.stdin.isTTY && process.stdout.isTTY) {
      // wrangler asks only when it has the terminal, and remembers the login and the account.
      await attempt({ ...step, args: ["d1", "list"], attached: true });
      result = await attempt(step);
    }
    if (result.ok) return result.printed;
    if (result.errors) console.error(result.errors.trim());
    throw new UserError(result.question?.remedy ?? `${step.failure} Then run this again; it carries on from here.`);
  }

  async function list<Entry>(step: Step): Promise<Entry[]> {
    const printed = await run(step);
    try {
      // Notices, such as the one about a proxy, can come before the array.
      return JSON.parse(printed.slice(printed.search(/^\[/m))) as Entry[];
    } catch {
      throw new UserError(`"wrangler ${step.args.join(" ")}" did not print a list. It printed:\n${printed}`);
    }
  }

  return { run, list };
}

// Runs wrangler's commands against the user's Cloudflare account.
import { text } from "node:stream/consumers";
import type * as z from "zod";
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
  /** Returns the JSON that wrangler printed. */
  read<Answer>(step: Step, schema: z.ZodType<Answer>): Promise<Answer>;
  /** As `read`, but undefined if wrangler fails with an error that matches `absent`. */
  find<Answer>(step: Step, schema: z.ZodType<Answer>, absent: RegExp): Promise<Answer | undefined>;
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

interface Attempt {
  ok: boolean;
  printed: string;
  errors: string;
  question?: (typeof QUESTIONS)[number];
}

function printedBy(step: Step, { ok, printed, errors, question }: Attempt): string {
  if (ok) return printed;
  if (errors) console.error(errors.trim());
  throw new UserError(question?.remedy ?? `${step.failure} Then run this again; it carries on from here.`);
}

function answerOf<Answer>(step: Step, result: Attempt, schema: z.ZodType<Answer>): Answer {
  const printed = printedBy(step, result);
  try {
    // Notices, such as the one about a proxy, can come before the JSON.
    return schema.parse(JSON.parse(printed.slice(printed.search(/^[[{]/m))));
  } catch {
    throw new UserError(
      `"wrangler ${step.args.join(" ")}" did not print the JSON that was expected. It printed:\n${printed}`,
    );
  }
}

export function openAccount(configFile: string, signal: AbortSignal): Account {
  async function attempt({ args, env, input, attached }: Step): Promise<Attempt> {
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

  async function attemptLoggedIn(step: Step): Promise<Attempt> {
    const result = await attempt(step);
    if (!result.question || !process.stdin.isTTY || !process.stdout.isTTY) return result;
    // wrangler asks only when it has the terminal, and remembers the login and the account.
    await attempt({ ...step, args: ["d1", "list"], attached: true });
    return attempt(step);
  }

  return {
    run: async (step) => printedBy(step, await attemptLoggedIn(step)),
    read: async (step, schema) => answerOf(step, await attemptLoggedIn(step), schema),
    async find(step, schema, absent) {
      const result = await attemptLoggedIn(step);
      return !result.ok && absent.test(result.errors) ? undefined : answerOf(step, result, schema);
    },
  };
}

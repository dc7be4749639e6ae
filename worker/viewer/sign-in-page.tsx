/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import type { ConsentDescription } from "@cloudflare/workers-oauth-provider";
import type { JSX } from "hono/jsx/jsx-runtime";
import { clientName, destination } from "./consent-page.tsx";
import { cardPage } from "./layout.tsx";

interface SignIn {
  /** Where to go afterwards. */
  next: string;
  /** The host of the OpenID provider, if there is one. */
  provider: string | undefined;
  client?: ConsentDescription;
  problem?: string;
}

export const signInPage = ({ next, provider, client, problem }: SignIn): JSX.Element =>
  cardPage(
    "Sign in",
    <>
      {client && (
        <p>
          <strong>{clientName(client)}</strong>, at <code>{destination(client)}</code>, asks to read traces. You will
          see what it gets, and can refuse, after signing in.
        </p>
      )}
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
      {provider && (
        <p class="actions">
          <a class="button primary" href={`/sign-in/provider?${new URLSearchParams({ next }).toString()}`}>
            Sign in with {provider}
          </a>
        </p>
      )}
      <form method="post" action="/sign-in">
        <input type="hidden" name="next" value={next} />
        <label for="key">{provider ? "Or paste a key that can read" : "Paste a key that can read"}</label>
        <input id="key" name="key" type="password" autocomplete="off" required autofocus={!provider} />
        <p class="actions">
          <button type="submit" class={provider ? undefined : "primary"}>
            Continue
          </button>
        </p>
      </form>
    </>,
  );

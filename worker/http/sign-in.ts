// The pages through which a person signs in, and lets an MCP client read.
import {
  AuthorizationError,
  authorizationErrorRedirect,
  CimdFetchError,
  type OAuthHelpers,
} from "@cloudflare/workers-oauth-provider";
import { Hono } from "hono";
import { accessOf, type Identity, ownerHash, recogniseKey, requireOwnerKey } from "../auth/identity.ts";
import { authorizationServer, grantAccess, withCanonicalResource } from "../auth/oauth.ts";
import { type Attempt, beginSignIn, finishSignIn, providerHost } from "../auth/oidc.ts";
import type { Env } from "../env.ts";
import { ServiceError, toServiceError } from "../errors.ts";
import { parseJson } from "../formats/json.ts";
import { may } from "../roles.ts";
import { accessValue, consentPage } from "../viewer/consent-page.tsx";
import { messagePage } from "../viewer/layout.tsx";
import { signInPage } from "../viewer/sign-in-page.tsx";
import { addressOf, limitRate } from "./rate-limit.ts";
import {
  currentSession,
  endSession,
  localPath,
  type PageContext,
  readCookie,
  readForm,
  startSession,
  writeCookie,
} from "./session.ts";

const CALLBACK_PATH = "/sign-in/callback";
const ATTEMPT_SECONDS = 600;

const oauthOf = (c: PageContext): OAuthHelpers => authorizationServer(c.req.raw).getOAuthApi(c.env);

export const signInRoutes = new Hono<{ Bindings: Env }>();

for (const path of ["/authorize", "/sign-in/*"]) {
  signInRoutes.use(path, async (c, next) => {
    requireOwnerKey(c.env);
    await limitRate(c.env.SIGN_IN_RATE, addressOf(c.req.raw));
    await next();
  });
}

function describeFailure(error: Error): Pick<ServiceError, "message" | "status"> {
  if (error instanceof AuthorizationError) {
    return { message: `${error.description.replace(/\.?$/, ".")} Start again from your MCP client.`, status: 400 };
  }
  if (error instanceof CimdFetchError) {
    return {
      message: "The client's metadata document could not be read, so it cannot be identified. Try again later.",
      status: 400,
    };
  }
  return toServiceError(error);
}

signInRoutes.onError((error, c) => {
  if (error instanceof AuthorizationError && error.redirectTo) return c.redirect(error.redirectTo, 302);
  const { message, status } = describeFailure(error);
  return c.html(messagePage("Sign-in stopped", message), status);
});

signInRoutes.get("/sign-in", (c) =>
  c.html(signInPage({ next: localPath(c, c.req.query("next")), provider: providerHost(c.env) })),
);

signInRoutes.post("/sign-in", async (c) => {
  const form = await readForm(c);
  const next = localPath(c, form.get("next"));
  const holder = await recogniseKey(c.env, form.get("key")?.trim() ?? "");
  if (!holder || (holder !== "owner" && !may(holder.role, "read traces"))) {
    const problem = holder
      ? "That key can only send traces. Paste one with the role read."
      : "That key is not valid here, or was revoked. Ask a project's admin for one.";
    return c.html(signInPage({ next, provider: providerHost(c.env), problem }), 403);
  }
  await startSession(
    c,
    holder === "owner" ? { type: "owner", sha256: ownerHash(c.env) } : { type: "key", id: holder.id },
  );
  return c.redirect(next, 303);
});

signInRoutes.get("/sign-in/provider", async (c) => {
  const { url, attempt } = await beginSignIn(c.env, new URL(CALLBACK_PATH, c.req.url).href);
  writeCookie(c, "attempt", JSON.stringify({ ...attempt, next: c.req.query("next") }), ATTEMPT_SECONDS);
  return c.redirect(url, 302);
});

signInRoutes.get(CALLBACK_PATH, async (c) => {
  const attempt = parseJson(readCookie(c, "attempt") ?? "") as (Attempt & { next?: string }) | undefined;
  if (!attempt?.state)
    throw new ServiceError(
      "forbidden",
      "This sign-in was not started in this browser, or took over ten minutes. Start again.",
    );
  writeCookie(c, "attempt", "", 0);
  const identity: Identity = await finishSignIn(c.env, new URL(c.req.url), attempt);
  const next = localPath(c, attempt.next);
  if ((await accessOf(c.env, identity)).length === 0) {
    const problem = "Your account is not a member of any project here. Ask a project's admin to add your address.";
    return c.html(signInPage({ next, provider: providerHost(c.env), problem }), 403);
  }
  await startSession(c, identity);
  return c.redirect(next, 303);
});

signInRoutes.post("/sign-out", async (c) => {
  // The form has no fields. Reading it refuses a post from another site.
  await readForm(c);
  await endSession(c);
  writeCookie(c, "session", "", 0);
  return c.redirect("/sign-in", 303);
});

signInRoutes.get("/authorize", async (c) => {
  const oauth = oauthOf(c);
  const url = new URL(c.req.url);
  url.search = withCanonicalResource(url.searchParams, c.req.raw).toString();
  const authRequest = await oauth.parseAuthRequest(new Request(url, c.req.raw));
  // The library lets a client that has a secret go without PKCE, but OAuth 2.1 requires it of every client.
  if (!authRequest.codeChallenge)
    return c.redirect(authorizationErrorRedirect(authRequest, "invalid_request", "PKCE with S256 is required"), 302);
  const client = await oauth.describeConsent(authRequest);
  const next = localPath(c, c.req.url);
  const session = await currentSession(c);
  if (!session) return c.html(signInPage({ next, provider: providerHost(c.env), client }));

  const { handle, headers } = await oauth.beginConsent(authRequest);
  for (const cookie of headers.getSetCookie()) c.header("set-cookie", cookie, { append: true });
  return c.html(consentPage({ client, handle, next, ...session }));
});

signInRoutes.post("/authorize", async (c) => {
  const form = await readForm(c);
  const handle = form.get("handle") ?? "";
  if (form.get("decision") !== "allow") {
    const { headers } = await oauthOf(c).denyConsent(c.req.raw, handle);
    return new Response(null, { status: 303, headers });
  }

  const session = await currentSession(c);
  const access = session?.access.find((each) => accessValue(each) === form.get("access"));
  if (!session || !access)
    throw new ServiceError(
      "forbidden",
      "Your sign-in ended or changed since that page was shown. Start again from your MCP client.",
    );
  const { request, headers } = await oauthOf(c).approveConsent(c.req.raw, handle, { scope: [] });
  headers.set("location", await grantAccess(c.req.raw, c.env, request, session.identity, access));
  return new Response(null, { status: 303, headers });
});

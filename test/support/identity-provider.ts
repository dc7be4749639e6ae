// A real OpenID provider on loopback. Its sign-in takes any address, and one that starts with "unverified" is that.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

export async function startIdentityProvider() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const client = { client_id: "ctxtrail", client_secret: "provider-secret" };

  /** The service's address is known only once it has started, with this provider's in its settings. */
  function admit(serviceUrl) {
    const provider = new Provider(issuer, {
      clients: [{ ...client, redirect_uris: [`${serviceUrl}/sign-in/callback`] }],
      claims: { email: ["email", "email_verified"] },
      features: { devInteractions: { enabled: false } },
      cookies: { keys: ["cookie-key"] },
      findAccount: (_context, email) => ({
        accountId: email,
        claims: () => ({
          sub: email,
          email,
          email_verified: email.startsWith("silent") ? undefined : !email.startsWith("unverified"),
        }),
      }),
    });
    async function signIn(request, response) {
      if (request.method === "GET")
        return response
          .writeHead(200, { "content-type": "text/html" })
          .end('<form method="post"><input name="email"><button>Log in</button></form>');
      const accountId = new URLSearchParams(await text(request)).get("email");
      const grant = new provider.Grant({ accountId, clientId: client.client_id });
      grant.addOIDCScope("openid email");
      return provider.interactionFinished(request, response, {
        login: { accountId },
        consent: { grantId: await grant.save() },
      });
    }
    const handle = provider.callback();
    server.on(
      "request",
      (request, response) => void (request.url.startsWith("/interaction/") ? signIn : handle)(request, response),
    );
  }

  return {
    admit,
    settings: {
      CTXTRAIL_OIDC_ISSUER: issuer,
      CTXTRAIL_OIDC_CLIENT_ID: client.client_id,
      CTXTRAIL_OIDC_CLIENT_SECRET: client.client_secret,
    },
    close: () => server.close().closeAllConnections(),
  };
}

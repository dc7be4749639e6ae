// The OAuth authorization server for /mcp. Its issuer is the address at which the request arrived.
import { type AuthRequest, OAuthAuthorizationServer, OAuthError } from "@cloudflare/workers-oauth-provider";
import { LRUCache } from "lru-cache";
import { type Env, isLoopback } from "../env.ts";
import { ServiceError } from "../errors.ts";
import type { ReaderRole } from "../roles.ts";
import { type Access, accessOf, type Caller, type Identity } from "./identity.ts";

export const SCOPE = "traces:read";

/** What a person agreed to. It is kept encrypted with the grant. */
interface Grant {
  identity: Identity;
  project: string;
  role: ReaderRole;
  membership: string | undefined;
  /** When it was agreed to. */
  at: number;
}

/** What a grant allows now: never more than was agreed to, and nothing once its key or membership is gone. */
async function callerOfGrant(env: Env, grant: Grant): Promise<Caller | undefined> {
  const access = (await accessOf(env, grant.identity)).find(({ project }) => project.name === grant.project);
  if (!access || (grant.membership !== undefined && !access.memberships.includes(grant.membership))) return undefined;
  // A deleted project's name can be used again, and a grant for the old project must not open the new one.
  if ((access.project.created_at ?? 0) > grant.at) return undefined;
  return { id: access.id, project: access.project, role: grant.role === "read" ? access.role : "read-redacted" };
}

export const resourceOf = (request: Request): string => `${new URL(request.url).origin}/mcp`;

/**
 * A client asks for the resource at the URL that its user typed, which may end in a slash. The library compares resources
 * exactly, so that spelling is replaced in the parameters of a request before the library reads them.
 */
export function withCanonicalResource(parameters: URLSearchParams, request: Request): URLSearchParams {
  const resource = resourceOf(request);
  const canonical = new URLSearchParams();
  for (const [name, value] of parameters) {
    const isOursWithSlash = name === "resource" && value === `${resource}/`;
    canonical.append(name, isOursWithSlash ? resource : value);
  }
  return canonical;
}

const offersOAuth = (url: URL): boolean => url.protocol === "https:" || isLoopback(url);

const servers = new LRUCache<string, OAuthAuthorizationServer<Env>>({
  max: 8,
  memoMethod: (issuer) =>
    new OAuthAuthorizationServer<Env>({
      issuer,
      resources: [`${issuer}/mcp`],
      clientRegistrationEndpoint: "/oauth/register",
      scopesSupported: [SCOPE],
      clientIdMetadataDocumentEnabled: true,
      // Cursor signs in through cursor://.
      allowPrivateUseRedirectUris: true,
      async tokenExchangeCallback({ env, props }) {
        if (!(await callerOfGrant(env, props as Grant)))
          throw new OAuthError("invalid_grant", { description: "Access was revoked. Sign in again." });
      },
      // The default logs each refusal, with what the client sent.
      onError: () => {},
    }),
});

export function authorizationServer(request: Request): OAuthAuthorizationServer<Env> {
  const url = new URL(request.url);
  if (offersOAuth(url)) return servers.memo(url.origin);
  throw new ServiceError(
    "invalid_argument",
    "Signing in needs https, or a loopback address. Use the service's https URL.",
  );
}

export async function callerOfToken(request: Request, env: Env, token: string): Promise<Caller | undefined> {
  // The parts of a token become a KV key, and KV throws on a long one.
  if (!offersOAuth(new URL(request.url)) || token.length > 200) return undefined;
  const valid = await authorizationServer(request).validateToken<Grant>(resourceOf(request), token, env);
  return valid ? callerOfGrant(env, valid.props) : undefined;
}

/** Returns the client's redirect, with the authorization code. */
export async function grantAccess(
  request: Request,
  env: Env,
  authRequest: AuthRequest,
  identity: Identity,
  access: Access,
): Promise<string> {
  const props: Grant = {
    identity,
    project: access.project.name,
    role: access.role,
    membership: access.memberships[0],
    at: Date.now(),
  };
  const { redirectTo } = await authorizationServer(request)
    .getOAuthApi(env)
    .completeAuthorization({
      request: authRequest,
      userId: access.id,
      metadata: { project: props.project },
      scope: [SCOPE],
      props,
      // Teammates may share a key, and one person may connect a client to two projects.
      revokeExistingGrants: false,
    });
  return redirectTo;
}

export async function revokeGrants(request: Request, env: Env, userId: string, project: string): Promise<void> {
  const url = new URL(request.url);
  // Grants are stored by user and not by issuer, so any server can revoke them where this address offers no OAuth.
  const issuer = offersOAuth(url) ? url.origin : "http://localhost";
  const oauth = servers.memo(issuer).getOAuthApi(env);
  const grants = await oauth.listUserGrants(userId);
  for (const { id, metadata } of grants.items) {
    if ((metadata as { project?: string }).project === project) await oauth.revokeGrant(id, userId);
  }
}

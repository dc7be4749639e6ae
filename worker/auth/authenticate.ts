import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { phrase, route, withNextStep } from "../phrase.ts";
import { openDirectory } from "../store/open.ts";
import { DEFAULT_PROJECT, findProject, type Project } from "../store/projects.ts";
import { quote } from "../text.ts";
import { type Caller, callerOfKey, requireOwnerKey, recogniseKey } from "./identity.ts";
import { callerOfToken } from "./oauth.ts";

const OWNER = { id: "owner", role: "owner" } as const;

/** The project called `name`, if the caller has power there. Only the owner learns which others exist. */
export async function projectFor(
  env: Env,
  caller: Pick<Caller, "role"> & Partial<Caller>,
  name: string,
): Promise<Project> {
  if (caller.role !== "owner" && name.trim().toLowerCase() !== caller.project?.name.toLowerCase()) {
    throw new ServiceError(
      "forbidden",
      `This key belongs to the project ${quote(caller.project?.name ?? "")}, and has no power in another.`,
    );
  }
  const project = await findProject(openDirectory(env), name.trim());
  if (project) return project;
  throw new ServiceError(
    "not_found",
    withNextStep(`There is no project ${quote(name)}.`, phrase`${route("/projects")} lists them.`),
  );
}

async function callerOfSecret(
  request: Request,
  env: Env,
  secret: string,
  takesTokens: boolean,
): Promise<Caller | undefined> {
  const holder = await recogniseKey(env, secret);
  if (holder === "owner") return { ...OWNER, project: await projectFor(env, OWNER, DEFAULT_PROJECT) };
  if (holder) return callerOfKey(holder);
  return takesTokens ? callerOfToken(request, env, secret) : undefined;
}

/** The project that a request names, in a header or in its query. */
function projectNamedBy(request: Request): string | undefined {
  const given = [request.headers.get("ctxtrail-project"), ...new URL(request.url).searchParams.getAll("project")];
  const [name, ...others] = new Set(given.flatMap((each) => each?.trim().toLowerCase() || []));
  if (others.length > 0) throw new ServiceError("invalid_argument", "The request names two projects. Name one.");
  return name;
}

/** The holder of the request's key or, where `takesTokens`, of its OAuth token. */
export async function authenticate(request: Request, env: Env, takesTokens = false): Promise<Caller> {
  requireOwnerKey(env);
  const [, secret] = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  if (!secret)
    throw new ServiceError(
      "unauthorized",
      `No key was sent. Add the header Authorization: Bearer KEY${takesTokens ? ", or sign in" : ""}.`,
    );

  const caller = await callerOfSecret(request, env, secret, takesTokens);
  if (!caller) {
    throw new ServiceError(
      "unauthorized",
      `The key is not valid for this service, or was revoked. Check CTXTRAIL_KEY and the URL${takesTokens ? ", or sign in again" : ""}.`,
    );
  }
  const named = projectNamedBy(request);
  return named ? { ...caller, project: await projectFor(env, caller, named), namesProject: true } : caller;
}

import type { Env } from "../env.ts";
import { ServiceError } from "../errors.ts";
import { openDirectory } from "../store/open.ts";
import { DEFAULT_PROJECT, findProject, type Project } from "../store/projects.ts";
import { quote } from "../text.ts";
import { type Caller, callerOfKey, ownerHash, recogniseKey } from "./identity.ts";
import { callerOfToken } from "./oauth.ts";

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
  throw new ServiceError("not_found", `There is no project ${quote(name)}. GET /v1/projects lists them.`);
}

/** The holder of the request's key or, where `takesTokens`, of its OAuth token. */
export async function authenticate(request: Request, env: Env, takesTokens = false): Promise<Caller> {
  ownerHash(env);
  const [, secret] = /^bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "") ?? [];
  if (!secret)
    throw new ServiceError(
      "unauthorized",
      `No key was sent. Add the header Authorization: Bearer KEY${takesTokens ? ", or sign in" : ""}.`,
    );

  const holder = await recogniseKey(env, secret);
  const caller: Caller | undefined =
    holder === "owner"
      ? { id: "owner", role: "owner", project: DEFAULT_PROJECT }
      : holder
        ? callerOfKey(holder)
        : takesTokens
          ? await callerOfToken(request, env, secret)
          : undefined;
  if (!caller) {
    throw new ServiceError(
      "unauthorized",
      `The key is not valid for this service, or was revoked. Check CTXTRAIL_KEY and the URL${takesTokens ? ", or sign in again" : ""}.`,
    );
  }
  const names = [request.headers.get("ctxtrail-project"), ...new URL(request.url).searchParams.getAll("project")];
  const [named, ...others] = new Set(names.flatMap((name) => name?.trim().toLowerCase() || []));
  if (others.length > 0) throw new ServiceError("invalid_argument", "The request names two projects. Name one.");
  return named ? { ...caller, project: await projectFor(env, caller, named), namesProject: true } : caller;
}

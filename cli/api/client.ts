// Calls to the service's /v1 routes.
import { setTimeout as sleep } from "node:timers/promises";
import { UsageError, UserError } from "../terminal.ts";
import { reword } from "./wording.ts";

export interface Connection {
  url?: string;
  key?: string;
  project?: string;
}

export type Arguments = Record<string, unknown>;

interface Call {
  method?: "GET" | "POST" | "PATCH" | "DELETE";
  query?: Arguments;
  /** JSON, or the bytes of gzipped JSON. */
  body?: Arguments | Uint8Array;
  /** Whether it does no harm to send it twice. A GET never does. */
  repeatable?: boolean;
}

const ATTEMPTS = 6;
const LONGEST_WAIT_S = 60;

function setting(given: string | undefined, name: string): string | undefined {
  // A variable that a script forgot to set must not send the command to another service or project.
  if (given?.trim() === "") throw new UsageError(`--${name} is empty. Give it a value, or leave it out.`);
  const variable = `CTXTRAIL_${name.toUpperCase()}`;
  const value = (given ?? process.env[variable])?.trim() || undefined;
  if (name !== "url" && value !== undefined && !/^[ -~]+$/.test(value))
    throw new UsageError(`The ${name} holds a character that is not plain ASCII. Check ${variable} or --${name}.`);
  return value;
}

function serviceUrl(given: string | undefined): string {
  if (given === undefined) throw new UsageError("No service is named. Set CTXTRAIL_URL, or give --url.");
  const url = URL.parse(given);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
    throw new UsageError("CTXTRAIL_URL or --url must be the service's address, such as http://127.0.0.1:8742.");
  return url.origin + url.pathname.replace(/\/(mcp|v1)?\/*$/, "");
}

/** A path with its values percent-encoded. */
export const route = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw(parts, ...values.map((value) => encodeURIComponent(String(value).toWellFormed())));

export class Api {
  readonly url: string;
  readonly project: string | undefined;
  readonly #key: string | undefined;

  constructor({ url, key, project }: Connection) {
    this.url = serviceUrl(setting(url, "url"));
    this.#key = setting(key, "key");
    this.project = setting(project, "project");
  }

  get headers(): Record<string, string> {
    if (this.#key === undefined) throw new UsageError("No key is given. Set CTXTRAIL_KEY, or give --key.");
    return { authorization: `Bearer ${this.#key}`, ...(this.project && { "ctxtrail-project": this.project }) };
  }

  /** The whole of a reply that is no error. */
  async bytes(path: string, call: Call = {}): Promise<{ body: Uint8Array; headers: Headers }> {
    for (let attempt = 1; ; attempt++) {
      const { response, body } = await this.#send(path, call);
      const { ok, status, headers } = response;
      // A post whose records were all rejected has a reply like any other.
      if (ok || (status === 422 && !errorIn(body))) return { body, headers };
      const error = errorIn(body);
      const isPassing = status === 503 && error?.code !== "not_configured" && (call.repeatable ?? !call.method);
      if (attempt === ATTEMPTS || !(status === 429 || isPassing)) throw this.failure(response, body);
      const asked = Number.parseInt(headers.get("retry-after") ?? "");
      const seconds = Math.min(asked >= 0 ? asked : attempt, LONGEST_WAIT_S);
      if (seconds > 2) console.error(`The service is busy. Trying again in ${seconds} seconds.`);
      await sleep(seconds * 1000);
    }
  }

  async json<Reply>(path: string, call?: Call): Promise<Reply> {
    const reply = parse((await this.bytes(path, call)).body);
    if (reply === undefined) throw new UserError(`${this.url} did not answer with JSON. Is it a ctxtrail service?`);
    return reply as Reply;
  }

  unreachable(error: unknown): UserError {
    const { message, cause } = error as Error & { cause?: { code?: string; message?: string } };
    const reason = cause?.code ?? cause?.message ?? message;
    return new UserError(`Cannot reach ${this.url} (${reason}). Is the service running, and is that its address?`);
  }

  failure({ status, headers }: Response, body: Uint8Array): UserError {
    const error = errorIn(body);
    if (error) return new (status === 400 ? UsageError : UserError)(reword(error.message), { cause: error.code });
    const target = URL.parse(headers.get("location") ?? "")?.origin;
    return new UserError(
      `${this.url} answered with status ${status}${target ? `, a redirect to ${target}` : ""}. Is it a ctxtrail service?`,
    );
  }

  async #send(path: string, { method, query = {}, body }: Call): Promise<{ response: Response; body: Uint8Array }> {
    const url = new URL(`${this.url}/v1${path}`);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, typeof value === "string" ? value : JSON.stringify(value));
    const isGzip = body instanceof Uint8Array;
    const headers = {
      ...this.headers,
      ...(body && { "content-type": "application/json" }),
      ...(isGzip && { "content-encoding": "gzip" }),
    };
    try {
      const response = await fetch(url, {
        method,
        headers,
        body: isGzip ? body : JSON.stringify(body),
        redirect: "manual",
      });
      return { response, body: new Uint8Array(await response.arrayBuffer()) };
    } catch (error) {
      throw this.unreachable(error);
    }
  }
}

function parse(body: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
}

function errorIn(body: Uint8Array): { code: string; message: string } | undefined {
  const { code, message } = (parse(body) as { error?: Arguments } | undefined)?.error ?? {};
  return typeof code === "string" && typeof message === "string" ? { code, message } : undefined;
}

// Calls to the service's /v1 routes.
import { setTimeout as sleep } from "node:timers/promises";
import type { ErrorCode } from "../../worker/errors.ts";
import { parseExactly } from "../../worker/formats/big-integers.ts";
import { Phrase, PHRASES_HEADER } from "../../worker/phrase.ts";
import { UsageError, UserError } from "../terminal.ts";
import { forTerminal, withPhrasesInPlace } from "./phrases.ts";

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
/** A wait is longer than was asked for by up to this share. */
const JITTER = 0.2;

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

export const pathSegment = (value: string | number): string => encodeURIComponent(String(value).toWellFormed());

/** A path with its values percent-encoded, for a route that is no query. */
export const route = (parts: TemplateStringsArray, ...values: (string | number)[]): string =>
  String.raw(parts, ...values.map(pathSegment));

/** Whether `error` is the service's own, with this code. */
export const hasErrorCode = (error: unknown, code: ErrorCode): boolean =>
  error instanceof UserError && error.cause === code;

export class Api {
  readonly url: string;
  readonly project: string | undefined;
  readonly #key: string | undefined;

  /** `ignoreProject` is for calls that name their project themselves, or that are about all projects. */
  constructor({ url, key, project }: Connection, { ignoreProject = false } = {}) {
    this.url = serviceUrl(setting(url, "url"));
    this.#key = setting(key, "key");
    this.project = ignoreProject ? undefined : setting(project, "project");
  }

  get headers(): Record<string, string> {
    if (this.#key === undefined) throw new UsageError("No key is given. Set CTXTRAIL_KEY, or give --key.");
    return { authorization: `Bearer ${this.#key}`, ...(this.project && { "ctxtrail-project": this.project }) };
  }

  /** The body of a reply that is no error. A busy service is asked again. */
  async bytes(path: string, call: Call = {}): Promise<{ body: Uint8Array; headers: Headers }> {
    const isRepeatable = call.repeatable ?? call.method === undefined;
    for (let attempt = 1; ; attempt++) {
      const { response, body } = await this.#send(path, call);
      const { ok, status, headers } = response;
      if (ok) return { body, headers };
      const error = errorIn(body);
      // A post whose records were all rejected has this status, and a reply like any other.
      if (status === 422 && !error) return { body, headers };
      const isTemporary = status === 503 && error?.code !== "not_configured";
      const canRetry = status === 429 || (isTemporary && isRepeatable);
      if (attempt === ATTEMPTS || !canRetry) throw this.failure(response, body);
      const retryAfter = Number.parseInt(headers.get("retry-after") ?? "");
      const seconds = Math.min(retryAfter >= 0 ? retryAfter : attempt, LONGEST_WAIT_S);
      if (seconds > 2) console.error(`The service is busy. Trying again in ${seconds} seconds.`);
      // Commands that were refused together must not all come back together.
      await sleep(seconds * 1000 * (1 + Math.random() * JITTER));
    }
  }

  async json<Reply>(path: string, call?: Call): Promise<Reply> {
    const { body } = await this.bytes(path, call);
    const reply = readJson(body);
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
    if (error) {
      const Failure = status === 400 ? UsageError : UserError;
      return new Failure(error.message, { cause: error.code });
    }
    const target = URL.parse(headers.get("location") ?? "")?.origin;
    const redirect = target ? `, a redirect to ${target}` : "";
    return new UserError(`${this.url} answered with status ${status}${redirect}. Is it a ctxtrail service?`);
  }

  async #send(path: string, { method, query = {}, body }: Call): Promise<{ response: Response; body: Uint8Array }> {
    const url = new URL(`${this.url}/v1${path}`);
    for (const [name, value] of Object.entries(query))
      if (value !== undefined) url.searchParams.set(name, typeof value === "string" ? value : JSON.stringify(value));
    const isGzip = body instanceof Uint8Array;
    const headers = {
      ...this.headers,
      [PHRASES_HEADER]: "true",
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

/** Undefined if the body is not JSON. */
function readJson(body: Uint8Array): unknown {
  let reply: unknown;
  try {
    reply = parseExactly(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
  return withPhrasesInPlace(reply);
}

function errorIn(body: Uint8Array): { code: string; message: string } | undefined {
  const reply = readJson(body) as { error?: Arguments } | undefined;
  const { code, message } = reply?.error ?? {};
  const hasMessage = typeof message === "string" || message instanceof Phrase;
  return typeof code === "string" && hasMessage ? { code, message: forTerminal(message) } : undefined;
}

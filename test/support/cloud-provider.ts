// Gemini, Bedrock and Vercel's gateway on loopback. Like provider.ts, they keep the bytes that they receive and send.
import { createHash, createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http2";
import { buffer } from "node:stream/consumers";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import { listen } from "./loopback.ts";
import { ANSWER, anthropic, WORDS } from "./provider.ts";

export const AWS = { region: "us-east-1", credentials: { accessKeyId: "AKIDTEST", secretAccessKey: "secret-aws" } };

const dataLines = (events) => events.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`);

function gemini({ url }) {
  const reply = (text, finishReason?) => ({
    candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason }],
    usageMetadata: { promptTokenCount: 20, candidatesTokenCount: 10, totalTokenCount: 30 },
  });
  return url.includes(":stream")
    ? { type: "text/event-stream", chunks: dataLines([...WORDS.map((word) => reply(word)), reply("", "STOP")]) }
    : { json: reply(ANSWER, "STOP") };
}

function gateway({ headers }) {
  const usage = { inputTokens: { total: 20 }, outputTokens: { total: 10 } };
  const end = { finishReason: { unified: "stop", raw: "stop" }, usage };
  if (headers["ai-language-model-streaming"] !== "true")
    return { json: { content: [{ type: "text", text: ANSWER }], ...end } };
  const events = [
    { type: "text-start", id: "0" },
    ...WORDS.map((delta) => ({ type: "text-delta", id: "0", delta })),
    { type: "text-end", id: "0" },
    { type: "finish", ...end },
  ];
  return { type: "text/event-stream", chunks: dataLines(events) };
}

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

function frame([type, body]) {
  const headers = { ":message-type": "event", ":event-type": type, ":content-type": "application/json" };
  return codec.encode({
    headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, { type: "string", value }])),
    body: Buffer.from(JSON.stringify(body)),
  });
}

/** Checks Signature Version 4 against the request as it arrived. */
function isSigned({ method, url, headers, body }) {
  const [, scope, names, signature] = /Credential=\w+\/(.+), SignedHeaders=(.+), Signature=(\w+)/.exec(
    headers.authorization,
  );
  const hash = (data) => createHash("sha256").update(data).digest("hex");
  const lines = names.split(";").map((name) => `${name}:${headers[name]}\n`);
  const canonical = [method, url.replaceAll("%", "%25"), "", lines.join(""), names, hash(body)].join("\n");
  const text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hash(canonical)].join("\n");
  const signed = [...scope.split("/"), text].reduce(
    (key, part) => createHmac("sha256", key).update(part).digest(),
    `AWS4${AWS.credentials.secretAccessKey}`,
  );
  return signed.toString("hex") === signature;
}

function bedrock(call) {
  if (!isSigned(call)) return { status: 403, json: { message: "The signature does not match" } };
  const usage = { inputTokens: 20, outputTokens: 10, totalTokens: 30 };
  const stream = (events) => ({ type: "application/vnd.amazon.eventstream", chunks: events.map(frame) });
  const claude = anthropic({ model: "claude" });
  if (call.url.endsWith("/invoke")) return { json: claude.body };
  if (call.url.endsWith("/invoke-with-response-stream"))
    return stream(
      claude.events.map((event) => ["chunk", { bytes: Buffer.from(JSON.stringify(event)).toString("base64") }]),
    );
  if (call.url.endsWith("/converse"))
    return {
      json: { output: { message: { role: "assistant", content: [{ text: ANSWER }] } }, stopReason: "end_turn", usage },
    };
  return stream([
    ["messageStart", { role: "assistant" }],
    ...WORDS.map((text) => ["contentBlockDelta", { contentBlockIndex: 0, delta: { text } }]),
    ["contentBlockStop", { contentBlockIndex: 0 }],
    ["messageStop", { stopReason: "end_turn" }],
    ["metadata", { usage, metrics: { latencyMs: 1 } }],
  ]);
}

/** `listen`, for the cleartext HTTP/2 that the Bedrock client speaks in Node. */
async function listenHttp2(handle) {
  const received = [];
  const sessions = [];
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      const { url, method, headers } = request;
      received.push({ url, method, headers, body, closed: once(response, "close") });
      handle(received.at(-1), response);
    });
  }).listen(0, "127.0.0.1");
  server.on("session", (session) => sessions.push(session));
  await once(server, "listening");
  const close = () => {
    for (const session of sessions) session.destroy();
    server.close();
  };
  return { url: `http://127.0.0.1:${server.address().port}`, received, close, [Symbol.dispose]: close };
}

/**
 * The model in the URL chooses a misbehaviour. "flaky" fails every other call, "invalid" is refused, "silent" gets no
 * answer, and "stalls" stops after two chunks and keeps the connection in `stalled`.
 */
export async function startCloudProvider({ http2 = false } = {}) {
  let flaky = 0;
  const stalled = [];
  const server = await (http2 ? listenHttp2 : listen)((call, response) => {
    const { url } = call;
    if (url.includes("silent")) return;
    const status = url.includes("invalid") ? 400 : url.includes("flaky") && flaky++ % 2 === 0 ? 503 : undefined;
    const reply = status
      ? { status, json: { message: "Not now", error: { code: status, message: "Not now" } } }
      : (url.startsWith("/model/") ? bedrock : url.endsWith("/language-model") ? gateway : gemini)(call);
    const stalls = url.includes("stalls");
    const chunks = (reply.chunks ?? [JSON.stringify(reply.json, null, 1)]).slice(0, stalls ? 2 : undefined);
    call.sent = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk)));
    response.sendDate = false;
    response.writeHead(reply.status ?? 200, {
      "content-type": reply.type ?? "application/json",
      "x-amzn-requestid": "req_1",
      ...(status === 400 && { "x-amzn-errortype": "ValidationException" }),
    });
    for (const chunk of chunks) response.write(chunk);
    return stalls ? stalled.push(response) : response.end();
  });
  return { ...server, stalled };
}

// Stands in for all four services, on loopback. It keeps what is posted, and reads it only when the timing is over.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const ID = "00000000-0000-4000-8000-000000000000";

const UPLOADS = ["/v1/steps", "/runs/multipart", "/api/public/otel/v1/traces", "/logs3"];

const replies = (url) => ({
  "/info": {
    batch_ingest_config: { use_multipart_endpoint: true, size_limit: 100, size_limit_bytes: 20_971_520 },
    instance_flags: { zstd_compression_enabled: true, gzip_body_enabled: true },
  },
  "/api/apikey/login": { org_info: [{ id: ID, name: "bench", api_url: url, proxy_url: url }] },
  "/api/project/register": { project: { id: ID, name: "bench" } },
  "/version": {},
  "/v1/chunks": { held: [] },
  "/v1/steps": { accepted: 1, rejected: [] },
});

/** With a `service`, ctxtrail's posts are passed on to it, and its answers are given in the same headers as any other. */
export async function startCollector(service) {
  const [posts, unknown, sockets] = [[], [], []];
  async function answer(request, response) {
    const { headers, url: path } = request;
    const body = await buffer(request);
    const relayed =
      service && (await service.fetch(path, { method: "POST", body, headers: { "content-encoding": "gzip" } }));
    const reply = relayed ? await relayed.json() : (replies(url)[path] ?? (UPLOADS.includes(path) && {}));
    if (UPLOADS.includes(path)) posts.push({ headers, body });
    else if (!reply) unknown.push(path);
    const status = relayed?.status ?? (reply ? 200 : 404);
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(reply || {}));
  }
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => void answer(request, response));
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return {
    /** Paths that were asked for and are not served. */
    unknown,
    /** The uploads since the last call. */
    take: () => posts.splice(0),
    /** Every byte so far in each direction, with headers, and with logins and questions. */
    traffic: () => ({
      up: sockets.reduce((sum, socket) => sum + socket.bytesRead, 0),
      down: sockets.reduce((sum, socket) => sum + socket.bytesWritten, 0),
    }),
    close: () => server.close().closeAllConnections(),
    /** A contender's whole environment. Each rival calls its vendor unless every one of these is set. */
    env: {
      MODEL_URL: `${url}/v1`,
      CTXTRAIL_URL: url,
      CTXTRAIL_KEY: "none",
      LANGSMITH_ENDPOINT: url,
      LANGSMITH_API_KEY: "none",
      LANGSMITH_TRACING: "true",
      LANGFUSE_BASE_URL: url,
      LANGFUSE_PUBLIC_KEY: "none",
      LANGFUSE_SECRET_KEY: "none",
      OTEL_EXPORTER_OTLP_COMPRESSION: "gzip",
      BRAINTRUST_APP_URL: url,
      BRAINTRUST_APP_PUBLIC_URL: url,
      BRAINTRUST_API_URL: url,
      BRAINTRUST_PROXY_URL: url,
      BRAINTRUST_API_KEY: "none",
    },
  };
}

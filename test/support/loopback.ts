import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

/** An HTTP server on a free loopback port that keeps the requests it gets. */
export async function listen(handle) {
  const received = [];
  const server = createServer((request, response) => {
    void buffer(request)
      .then((body) => {
        const call = {
          url: request.url,
          method: request.method,
          headers: request.headers,
          body,
          closed: once(response, "close"),
        };
        received.push(call);
        return handle(call, response, received.length - 1);
      })
      .catch((error) => response.destroy(error));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${server.address().port}`, received, close, [Symbol.dispose]: close };
}

export const sendJson = (response, value, status = 200, headers = {}) =>
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));

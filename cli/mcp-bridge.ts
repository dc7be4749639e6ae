// Passes MCP messages between standard input and output and the service, whatever they are.
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { ErrorCode, isJSONRPCRequest, type JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import type { Api } from "./api/client.ts";
import { inert } from "./terminal.ts";

const REFUSALS = [401, 403, 404, 429];

const log = (text: string): void => console.error(`ctxtrail: ${inert(text)}`);

export async function bridge(api: Api): Promise<void> {
  const local = new StdioServerTransport();
  const remote = new StreamableHTTPClientTransport(new URL(`${api.url}/mcp`), {
    requestInit: { headers: api.headers },
    async fetch(url, init) {
      const response = await fetch(url, { ...init, redirect: "manual" }).catch((error: unknown) => {
        throw api.unreachable(error);
      });
      if (!REFUSALS.includes(response.status) && response.status < 500) return response;
      throw api.failure(response, new Uint8Array(await response.arrayBuffer()));
    },
  });

  async function forward(message: JSONRPCMessage): Promise<void> {
    try {
      await remote.send(message);
    } catch (thrown) {
      // The bridge stays up: the service may be back for the next request.
      const error = { code: ErrorCode.InternalError, message: (thrown as Error).message };
      log(error.message);
      if (isJSONRPCRequest(message)) await local.send({ jsonrpc: "2.0", id: message.id, error });
    }
  }

  local.onmessage = (message) => void forward(message);
  local.onerror = () => log("A line of standard input is not a JSON-RPC message, and was skipped.");
  remote.onmessage = (message) => {
    const version = "result" in message && message.result.protocolVersion;
    if (typeof version === "string") remote.setProtocolVersion(version);
    void local.send(message);
  };
  await remote.start();
  await local.start();
}

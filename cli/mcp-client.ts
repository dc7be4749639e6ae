import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import manifest from "../package.json" with { type: "json" };
import { UserError } from "./terminal.ts";

export interface Mcp {
  /** A tool's structured result. Throws its error. */
  call<Result>(tool: string, args: Record<string, unknown>): Promise<Result>;
  close(): Promise<void>;
}

export async function connect(url: string, key: string): Promise<Mcp> {
  const client = new Client({ name: "ctxtrail", version: manifest.version });
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client
    .connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit }))
    .catch((error: Error) => {
      throw new UserError(`${url}/mcp did not answer as expected: ${error.message}`);
    });
  return {
    async call<Result>(name: string, args: Record<string, unknown>) {
      const result = await client.callTool({ name, arguments: args });
      if (result.isError) throw new UserError((result.content as { text: string }[])[0]?.text);
      return result.structuredContent as Result;
    },
    close: () => client.close(),
  };
}

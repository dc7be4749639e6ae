/** @jsxRuntime automatic @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { cardPage } from "./layout.tsx";

export const homePage = (origin: string): JSX.Element =>
  cardPage(
    "Connect an MCP client",
    <p>
      Give your client <code>{origin}/mcp</code>. It will bring you back here to sign in.
    </p>,
  );
